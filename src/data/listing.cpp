#include "data/listing.hpp"

#include <set>

#include "base/text.hpp"

namespace scorch {
namespace {

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "$RECYCLE.BIN" ||
         name == "lost+found";
}

bool is_run(const fs::path& folder) {
  return fs::exists(folder / "config.json") &&
         (fs::exists(folder / "metrics.jsonl") || fs::exists(folder / "model.safetensors"));
}

/// `above` holds the folders being walked, so that a link back to one of them is not followed.
void walk(const fs::path& folder, const std::string& prefix, std::set<fs::path>& above,
          std::vector<std::string>& files) {
  const auto [place, fresh] = above.insert(fs::canonical(folder));
  if (!fresh) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_litter(name)) continue;
    std::error_code broken_link;
    if (!entry.is_directory(broken_link)) {
      if (is_image_file(name)) files.push_back(prefix + name);
    } else if (!is_run(entry.path())) {
      walk(entry.path(), prefix + name + "/", above, files);
    }
  }
  above.erase(place);
}

}  // namespace

std::vector<std::string> list_images(const fs::path& folder) {
  std::vector<std::string> files;
  std::set<fs::path> above;
  try {
    walk(folder, "", above, files);
  } catch (const fs::filesystem_error& error) {
    refuse("{}: cannot read ({}); check its permissions", error.path1().empty() ? folder : error.path1(),
           error.code().message());
  }
  require(!files.empty(),
          "{}: no PNG, JPEG, TIFF, WebP, GIF, HEIC or AVIF images in this folder; for a table or an array, "
          "give the file itself",
          folder);
  std::ranges::sort(files);
  return files;
}

Labels classes_of(const std::vector<std::string>& files, bool strict) {
  std::vector<std::string> folders;
  std::string loose;
  for (const std::string& file : files) {
    const size_t slash = file.find('/');
    if (slash == std::string::npos) {
      loose = file;
    } else {
      folders.push_back(file.substr(0, slash));
    }
  }
  Labels labels = Labels::from(folders);
  if (!strict) return loose.empty() ? labels : Labels();
  if (labels.names.size() < 2) return {};
  require(loose.empty(),
          "{} lies beside the class subfolders; move it into one, or set data.classes to false to train "
          "without classes",
          loose);
  const std::set<std::string> splits{"train", "training", "test", "testing", "val", "valid", "validation"};
  require(
      !std::ranges::all_of(labels.names, [&](const auto& name) { return splits.contains(lower_case(name)); }),
      "the subfolders {} are splits, not classes; give the one to train on, or set data.classes to false to "
      "use all",
      fmt::join(labels.names, ", "));
  return labels;
}

std::string indented_list(const std::vector<std::string>& lines) {
  constexpr size_t kMost = 1000;
  return fmt::format("\n  {}{}", fmt::join(std::span(lines).first(std::min(lines.size(), kMost)), "\n  "),
                     lines.size() > kMost ? fmt::format("\n  and {} more", lines.size() - kMost) : "");
}

}  // namespace scorch
