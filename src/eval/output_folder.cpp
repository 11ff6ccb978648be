#include "eval/output_folder.hpp"

#include "base/error.hpp"

namespace scorch {

void check_output_folder(const fs::path& folder, const std::vector<std::string>& names,
                         const std::vector<fs::path>& data) {
  std::error_code error;
  require(!folder.empty() && (!fs::exists(folder, error) || fs::is_directory(folder, error)),
          "--out: '{}' is not a folder; name one", folder);
  const fs::path target = fs::weakly_canonical(fs::absolute(folder), error);
  for (const fs::path& path : data) {
    const fs::path source = fs::canonical(path, error);
    require(error || std::ranges::mismatch(source, target).in1 != source.end(),
            "--out: {} lies in the data, {}, which its pictures would join; choose another folder", folder,
            path);
  }
  const fs::path record = folder / names.front();
  if (fs::is_regular_file(record, error) &&
      Json::parse(MappedFile(record).bytes(), nullptr, /*allow_exceptions=*/false).contains(kVersionField)) {
    return;
  }
  for (const std::string& name : names) {
    require(!fs::exists(folder / name, error),
            "--out: {} is there already, and would be replaced; choose another folder", folder / name);
  }
  const AtomicFile probe(record);
}

}  // namespace scorch
