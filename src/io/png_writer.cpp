#include "io/png_writer.hpp"

#include <zlib.h>

#include <array>
#include <fstream>

namespace scorch {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMaker = "Software\0Scorch"sv;
constexpr size_t kMakerOffset = 41;  // after the signature, IHDR and the start of tEXt

std::string big_endian(uint64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

}  // namespace

PngWriter::PngWriter(Sink sink, int64_t height, int64_t width, int64_t channels, int64_t bits)
    : sink_(std::move(sink)),
      pixel_bytes_(channels * bits / 8),
      swap_(bits == 16 ? 1 : 0),
      filtered_(1 + width * pixel_bytes_, '\1'),  // filter 1: the difference from the pixel to the left
      packed_(1 << 15, '\0'),
      stream_(new z_stream{}, [](z_stream* stream) {
        deflateEnd(stream);
        delete stream;
      }) {
  // After that filter, searching for anything but runs costs much and gains little.
  if (deflateInit2(stream_.get(), 1, Z_DEFLATED, 9, 7, Z_RLE) != Z_OK) throw std::bad_alloc();
  constexpr std::array<char, 4> kColourTypes{0, 4, 2, 6};
  sink_("\x89PNG\r\n\x1A\n");
  chunk("IHDR", big_endian(width) + big_endian(height) +
                    std::string{static_cast<char>(bits), kColourTypes.at(channels - 1), 0, 0, 0});
  chunk("tEXt", kMaker);
  stream_->avail_out = packed_.size();
}

void PngWriter::write(std::string_view rows) {
  const size_t length = filtered_.size() - 1;
  for (; rows.size() >= length; rows.remove_prefix(length)) {
    for (size_t i = 0; i < length; ++i) {
      filtered_[1 + (i ^ swap_)] =
          static_cast<char>(rows[i] - (i < pixel_bytes_ ? 0 : rows[i - pixel_bytes_]));
    }
    compress(filtered_, Z_NO_FLUSH);
  }
}

void PngWriter::finish() {
  compress({}, Z_FINISH);
  chunk("IEND", "");
}

void PngWriter::compress(std::string_view bytes, int flush) {
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_->avail_in = bytes.size();
  for (bool ended = false; flush == Z_FINISH ? !ended : stream_->avail_in > 0;) {
    stream_->next_out = reinterpret_cast<Bytef*>(packed_.data()) + packed_.size() - stream_->avail_out;
    ended = deflate(stream_.get(), flush) == Z_STREAM_END;
    if (ended || stream_->avail_out == 0) {
      chunk("IDAT", std::string_view(packed_).substr(0, packed_.size() - stream_->avail_out));
      stream_->avail_out = packed_.size();
    }
  }
}

void PngWriter::chunk(std::string_view type, std::string_view contents) {
  const std::string body = std::string(type).append(contents);
  sink_(big_endian(contents.size()) + body +
        big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size())));
}

bool PngWriter::wrote(const fs::path& path) {
  std::string start(kMakerOffset + kMaker.size(), '\0');
  return fs::is_regular_file(path) &&
         std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         start.ends_with(kMaker);
}

}  // namespace scorch
