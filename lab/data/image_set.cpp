#include "lab/data/image_set.hpp"

#include <set>
#include <sstream>

#include "lab/support/byte_source.hpp"
#include "lab/support/console.hpp"
#include "lab/support/host_memory.hpp"
#include "lab/support/text.hpp"
#include "tensor/create.hpp"

namespace clearhead {
namespace {

namespace fs = std::filesystem;

// ---- Which files hold images, of which class, and for which purpose

enum class Split : std::uint8_t { training, validation, test };

// A PNG or JPEG file, or an IDX file of many images together with the file of their labels.
struct ImageSource {
  const fs::path* file;
  Split split;
  std::string class_name = {};
  const fs::path* labels = nullptr;
};

using ImageSources = std::vector<ImageSource>;

std::optional<Split> split_named(const std::string& folder) {
  const std::string name = in_lower_case(folder);
  if (name == "train" || name == "training") return Split::training;
  if (name == "val" || name == "valid" || name == "validation") return Split::validation;
  return name == "test" || name == "testing" ? std::optional(Split::test) : std::nullopt;
}

// The folders between the nearest of the named ones and the file.
std::vector<std::string> folders_above(const fs::path& file,
                                       const std::vector<std::string>& named) {
  std::optional<std::vector<std::string>> nearest;
  for (const std::string& folder : named) {
    const fs::path within = fs::absolute(file).lexically_normal().lexically_relative(
        fs::absolute(folder).lexically_normal());
    if (within.empty() || *within.begin() == "..") continue;
    const std::vector<std::string> parts(within.begin(), std::prev(within.end()));
    if (!nearest || parts.size() < nearest->size()) nearest = parts;
  }
  return nearest.value_or(std::vector<std::string>());
}

// Each PNG or JPEG file under CLASS/, or under SPLIT/CLASS/.
ImageSources class_folder_sources(const Files& files, const std::vector<std::string>& named) {
  const std::set<std::string> readable = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"},
                              other_images = {".avif", ".bmp", ".gif",  ".heic", ".pgm",
                                              ".ppm",  ".tif", ".tiff", ".webp"};
  std::vector<const fs::path*> images, unreadable;
  for (const fs::path& file : files) {
    const std::string ending = in_lower_case(file.extension());
    if (readable.contains(ending)) images.push_back(&file);
    if (other_images.contains(ending)) unreadable.push_back(&file);
  }
  if (!unreadable.empty())
    print_note("Skipping {} and {} more images that are not PNG or JPEG files.\n",
               unreadable[0]->string(), unreadable.size() - 1);

  // A folder train/ that holds images, and no folders of them, is the class of trains.
  const bool has_splits = std::ranges::any_of(images, [&](const fs::path* file) {
    const std::vector<std::string> folders = folders_above(*file, named);
    return folders.size() > 1 && split_named(folders[0]);
  });
  ImageSources sources;
  for (const fs::path* file : images) {
    const std::vector<std::string> folders = folders_above(*file, named);
    if (folders.empty()) continue;
    const std::optional<Split> split = has_splits ? split_named(folders[0]) : Split::training;
    require(split.has_value(),
            "{} is in none of train/, val/ and test/, and other images are; move it, or name "
            "train/ with --data and val/ with --val-data",
            file->string());
    if (has_splits && folders.size() == 1) {
      require(split == Split::test,
              "{} has no class; put it in a subfolder that is named for its class", file->string());
    } else {
      sources.push_back({file, *split, valid_utf8(folders[has_splits ? 1 : 0])});
    }
  }
  return sources;
}

// A folder such as val/ decides, or else a word of the file's name.
Split split_of_idx(const std::string& name, std::vector<std::string> words) {
  std::istringstream parts(with_all_replaced(name, "_", "-"));
  for (std::string word; std::getline(parts, word, '-');)
    words.push_back(word == "t10k" ? "test" : word);
  for (const std::string& word : words) {
    if (const std::optional<Split> split = split_named(word)) return *split;
  }
  return Split::training;
}

// Each file such as train-images-idx3-ubyte.gz, with train-labels-idx1-ubyte.gz beside it.
ImageSources idx_sources(const Files& files, const std::vector<std::string>& named) {
  // Of a file and its compressed copy, as torchvision leaves them, this keeps one.
  std::map<fs::path, const fs::path*> by_name;
  for (const fs::path& file : files) {
    const std::string name = in_lower_case(unpacked_name(file).filename());
    if (name.ends_with("-ubyte"))
      by_name.emplace(file.parent_path() / with_all_replaced(name, ".idx", "-idx"), &file);
  }
  ImageSources sources;
  for (const auto& [path, file] : by_name) {
    const std::string name = path.filename();
    if (!name.ends_with("images-idx3-ubyte")) continue;
    const fs::path labels =
        path.parent_path() / with_all_replaced(name, "images-idx3", "labels-idx1");
    require(by_name.contains(labels), "{} needs its labels beside it, in {}", file->string(),
            labels.filename().string());
    const Split split = split_of_idx(name, folders_above(*file, named));
    for (const ImageSource& other : sources)
      require(other.split != split,
              "{} and {} may be of different sets; give a folder that has only one of them",
              other.file->string(), file->string());
    sources.push_back({file, split, "", by_name.at(labels)});
  }
  return sources;
}

ImageSources sources_among(const Files& files, const std::vector<std::string>& named) {
  if (files.empty()) return {};
  ImageSources sources = idx_sources(files, named);
  if (sources.empty()) sources = class_folder_sources(files, named);
  require(!sources.empty(),
          "found no labelled images among {} and the other files; give a folder of IDX files, or "
          "one that has a "
          "subfolder of PNG or JPEG files for each class",
          files[0].string());
  return sources;
}

// Those of the first of these splits that has any.
ImageSources first_split(ImageSources sources, std::initializer_list<Split> splits) {
  for (const Split split : splits) {
    if (std::ranges::count(sources, split, &ImageSource::split) == 0) continue;
    std::erase_if(sources, [&](const ImageSource& source) { return source.split != split; });
    return sources;
  }
  return {};
}

// ---- Reading them

// Two zero bytes, 8 for unsigned bytes, the number of axes, their big-endian sizes, and the data.
class IdxFile {
 public:
  IdxFile(const fs::path& path, int axes) : path_(path), source_(unpacked_bytes(path)) {
    require(read(4) == std::vector<uint8_t>{0, 0, 8, static_cast<uint8_t>(axes)},
            "{} is not an IDX file of bytes with {} axes", path_, axes);
    for (int axis = 0; axis < axes; ++axis) {
      int64_t size = 0;
      for (const uint8_t byte : read(4)) size = 256 * size + byte;
      require(0 < size && size <= most_image_pixels,
              "{} is empty or too large: an axis has the size {}", path_, size);
      shape.push_back(size);
    }
  }

  std::vector<uint8_t> read(int64_t count) const {
    std::vector<uint8_t> bytes(count);
    require(source_.read(reinterpret_cast<char*>(bytes.data()), count) == count,
            "{} is cut short; download or copy it again", path_);
    return bytes;
  }

  // Reaching the end also verifies a compressed file's checksum.
  void finish() const {
    char more = 0;
    require(source_.read(&more, 1) == 0, "{} holds more than its header says", path_);
  }

  Shape shape;

 private:
  std::string path_;
  ByteSource source_;
};

std::vector<uint8_t> idx_labels(const ImageSource& source) {
  const IdxFile file(*source.labels, 1);
  std::vector<uint8_t> labels = file.read(file.shape[0]);
  file.finish();
  return labels;
}

// Folders give their names in order, and IDX files the numbers from 0 to their largest label.
std::vector<std::string> classes_of(const ImageSources& sources) {
  std::vector<std::string> classes;
  if (sources[0].labels != nullptr) {
    const int largest = std::ranges::max(idx_labels(sources[0]));
    for (int label = 0; label <= largest; ++label) classes.push_back(std::to_string(label));
    return classes;
  }
  std::set<std::string> names;
  for (const ImageSource& source : sources) names.insert(source.class_name);
  return {names.begin(), names.end()};
}

class ImageSetReader {
 public:
  // The bytes get their room at once, since a vector that grows would hold them twice.
  ImageSetReader(ImageSet& set, int64_t count)
      : set_(set), count_(count), may_gain_colour_(set.format.channels == 0) {
    for (const std::string& name : set.classes) labels_.emplace(name, std::ssize(labels_));
    if (may_gain_colour_) set.format.channels = 1;
    make_room();
  }

  // Returns the numbers of the new images.
  std::vector<int64_t> read(const ImageSources& sources) {
    std::vector<int64_t> numbers;
    for (const ImageSource& source : sources) {
      if (source.labels == nullptr) {
        numbers.push_back(
            add(read_image(*source.file, set_.format.alpha), source.class_name, source));
        continue;
      }
      const std::vector<uint8_t> labels = idx_labels(source);
      const IdxFile file(*source.file, 3);
      const int64_t height = file.shape[1], width = file.shape[2];
      require(file.shape[0] == std::ssize(labels), "{} has {} images, but {} has {} labels",
              source.file->string(), file.shape[0], source.labels->string(), labels.size());
      require(width * height <= most_image_pixels,
              "the images in {} are too large, at {} by {} pixels", source.file->string(), width,
              height);
      for (const uint8_t label : labels)
        numbers.push_back(
            add({width, height, 1, file.read(width * height)}, std::to_string(label), source));
      file.finish();
    }
    return numbers;
  }

 private:
  void make_room() {
    const ImageFormat& format = set_.format;
    const int64_t bytes = count_ * format.size * format.size * format.channels;
    require_host_memory(static_cast<double>(bytes), fmt::format("holding {} images", count_),
                        "; lower --image-size");
    set_.bytes.reserve(bytes);
  }

  // At the first image in colour, the grey ones before it become RGB.
  void gain_colour() {
    set_.format.channels = 3;
    make_room();
    std::vector<uint8_t>& bytes = set_.bytes;
    bytes.resize(3 * bytes.size());
    for (size_t i = bytes.size(); i-- > 0;) bytes[i] = bytes[i / 3];
  }

  int64_t add(Image image, const std::string& class_name, const ImageSource& source) {
    if (!labels_.contains(class_name))
      refuse("{} is of the class \"{}\", which is not among the {} classes of the training images",
             source.file->string(), class_name, labels_.size());
    if (may_gain_colour_ && image.channels > set_.format.channels) gain_colour();
    image = set_.format.fitted(std::move(image));
    set_.bytes.insert(set_.bytes.end(), image.bytes.begin(), image.bytes.end());
    set_.labels.push_back(labels_.at(class_name));
    return std::ssize(set_.labels) - 1;
  }

  ImageSet& set_;
  int64_t count_;
  bool may_gain_colour_;
  std::map<std::string, int64_t> labels_;
};

int64_t image_count(const ImageSources& sources) {
  int64_t count = 0;
  for (const ImageSource& source : sources)
    count += source.labels != nullptr ? std::ssize(idx_labels(source)) : 1;
  return count;
}

// The last tenth of each class, rounded up. A class keeps at least one image for training.
void hold_out_a_tenth(ImageSet& set) {
  std::vector<int64_t> to_keep(set.classes.size());
  for (const int64_t label : set.labels) ++to_keep[label];
  for (int64_t& count : to_keep) count = std::max<int64_t>(9 * count / 10, 1);
  for (const int64_t image : std::exchange(set.training, {}))
    (to_keep[set.labels[image]]-- > 0 ? set.training : set.validation).push_back(image);
  require(!set.validation.empty(), "each class has only one image, so none is left to validate on");
}

}  // namespace

void read_images(ImageSet& set, const DataFiles& files, const std::vector<std::string>& folders) {
  const ImageSources of_data = sources_among(files.training, folders);
  const ImageSources training = first_split(of_data, {Split::training});
  const ImageSources validation =
      files.validation.empty() ? first_split(of_data, {Split::validation, Split::test})
                               : first_split(sources_among(files.validation, folders),
                                             {Split::validation, Split::test, Split::training});
  if (training.empty() && !of_data.empty())
    refuse("--data has only validation or test images, such as {}", of_data[0].file->string());
  if (set.classes.empty()) set.classes = classes_of(training);
  require(set.classes.size() > 1,
          "every training image is of the class \"{}\"; give the folder that has a subfolder for "
          "each class",
          set.classes[0]);

  ImageSetReader reader(set, image_count(training) + image_count(validation));
  set.training = reader.read(training);
  set.validation = reader.read(validation);
  if (validation.empty()) hold_out_a_tenth(set);
}

Tensors ImageSet::batch(std::span<const int64_t> images) const {
  const int64_t size = format.size * format.size * format.channels;
  std::vector<uint8_t> chosen;
  std::vector<int64_t> chosen_labels;
  for (const int64_t image : images) {
    chosen.insert(chosen.end(), bytes.begin() + image * size, bytes.begin() + (image + 1) * size);
    chosen_labels.push_back(labels[image]);
  }
  return {format.pixels(chosen), index_tensor(chosen_labels, {std::ssize(images)})};
}

}  // namespace clearhead
