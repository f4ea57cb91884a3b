// Reading image files, and folders of them.
#include <numeric>

#include "lab/data/image_set.hpp"
#include "tests/lab/image_fixtures.hpp"

namespace {

Tensor as_tensor(const Image& image) {
  return tensor({image.bytes.begin(), image.bytes.end()},
                {image.height, image.width, image.channels});
}

ImageSet images_in(const ScratchFolder& folder, const std::string& data,
                   const std::string& val_data = "") {
  const std::vector<std::string> training = {folder / data},
                                 validation(val_data.empty() ? 0 : 1, folder / val_data);
  ImageSet set = {{.size = 2}};
  read_images(set, files_kept_apart(training, validation), {folder / data, folder / val_data});
  return set;
}

// For each image, its class and its first byte.
std::string listed(const ImageSet& set, const std::vector<int64_t>& images) {
  std::string list;
  for (const int64_t image : images)
    list += fmt::format("{}:{} ", set.classes[set.labels[image]],
                        set.bytes[image * 4 * set.format.channels]);
  return list;
}

std::string idx_file(const std::vector<int>& shape, const std::string& data) {
  std::string file = {0, 0, 8, static_cast<char>(shape.size())};
  for (const int size : shape) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(size >> shift);
  }
  return file + data;
}

}  // namespace

TEST_CASE("every kind of PNG and JPEG file gives the upright pixels that Pillow gives") {
  const NamedTensors expected =
      read_safetensors(vision_fixture("images/expected.safetensors")).tensors;
  REQUIRE(expected.size() == 20);
  for (const auto& entry : expected) {
    INFO(entry.first);
    const Tensor ours = as_tensor(
        with_channels(read_image(vision_fixture("images/" + entry.first), Alpha::dropped), 3));
    REQUIRE(ours.shape() == entry.second.shape());
    // The standard lets JPEG decoders differ by one level.
    CHECK(amax(abs(ours - entry.second)).item() <= (entry.first.ends_with(".jpg") ? 1 : 0));
  }
}

TEST_CASE("black and white drawings on a transparent background both stay visible") {
  const ScratchFolder folder;
  const auto path = folder.write("a.png", png_of({4, 1, 2, {0, 0, 0, 255, 255, 255, 255, 51}}));
  CHECK(read_image(path, Alpha::over_grey).bytes == std::vector<uint8_t>{128, 0, 255, 153});
}

TEST_CASE("a damaged or oversized image is refused by its name") {
  const ScratchFolder folder;
  const std::string png = contents_of(vision_fixture("images/RGB.png")),
                    jpeg = contents_of(vision_fixture("images/RGB.jpg"));
  std::string flipped = png, huge = jpeg;
  flipped[60] ^= 1;
  huge.replace(huge.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"<html>", "neither"},
      {png.substr(0, 80), "cut short"},
      {flipped, "damaged"},
      {jpeg.substr(0, jpeg.size() - 30), "damaged"},
      {huge, "60000 by 60000"}};
  for (const auto& each : cases) {
    const auto path = folder.write("bad.png", each.first);
    CHECK_REFUSED(read_image(path, Alpha::dropped), each.second);
    CHECK_REFUSED(read_image(path, Alpha::dropped), "bad.png");
  }
  // Cameras leave stray bytes between a file's parts, which lose no pixels.
  const auto padded = folder.write("a.jpg", std::string(jpeg).insert(jpeg.find("\xFF\xC0"), "abc"));
  CHECK(read_image(padded, Alpha::dropped).bytes ==
        read_image(vision_fixture("images/RGB.jpg"), Alpha::dropped).bytes);
}

TEST_CASE("any byte of an image may be wrong without a crash") {
  const ScratchFolder folder;
  int refused = 0;
  for (const char* name : {"images/orientation_6.jpg", "images/orientation_5.png"}) {
    const std::string whole = contents_of(vision_fixture(name));
    for (uint64_t trial = 0; trial < 60; ++trial) {
      std::string damaged = whole;
      damaged[RandomKey(0).below(std::ssize(whole), trial)] ^= static_cast<char>(1 << (trial % 4));
      refused += contains(
          refusal([&] { read_image(folder.write("x.png", damaged), Alpha::dropped); }), "x.png");
    }
  }
  CHECK(refused > 40);  // each change to a PNG's pixels fails its checksum
}

TEST_CASE("class folders lose their stray files, and the last tenth of each class validates") {
  const ScratchFolder folder;
  for (int i = 10; i < 21; ++i)
    write_flat_image(folder, fmt::format("d/bus/{}.png", i), {static_cast<uint8_t>(i)}, i);
  write_flat_image(folder, "d/train/a.PNG", {1});  // a class, since it holds images
  write_flat_image(folder, "d/train/b.png", {2, 0, 0});
  write_flat_image(folder, "d/preview.png", {9});
  for (const char* stray : {"d/.DS_Store", "d/bus/Thumbs.db", "d/bus/._10.png", "d/README.txt"})
    folder.write(stray, "stray");
  const ImageSet set = images_in(folder, "d/");
  CHECK(listed(set, set.validation) == "bus:19 bus:20 train:2 ");
  CHECK(listed(set, set.training).ends_with("bus:18 train:1 "));
  // One image in colour makes them all RGB, and none takes more room than the training size.
  CHECK(set.bytes.capacity() == 13 * 2 * 2 * 3);
  CHECK(std::accumulate(set.bytes.begin() + 12, set.bytes.begin() + 24, 0) == 11 * 12);
}

TEST_CASE("val/ validates, or else test/, and neither is ever trained on") {
  const ScratchFolder folder;
  uint8_t shade = 0;
  for (const char* name :
       {"d/train/a/1.png", "d/train/b/more/1.png", "d/test/a/1.png", "other/a/1.png"})
    write_flat_image(folder, name, {++shade});
  const auto both = [&](const std::string& val_data) {
    const ImageSet set = images_in(folder, "d", val_data);
    return listed(set, set.training) + "| " + listed(set, set.validation);
  };
  CHECK(both("") == "a:1 b:2 | a:3 ");
  write_flat_image(folder, "d/Val/b/1.png", {5});
  CHECK(both("") == "a:1 b:2 | b:5 ");
  CHECK(both("other") == "a:1 b:2 | a:4 ");
  CHECK(both("d/test") == "a:1 b:2 | a:3 ");

  CHECK_REFUSED(images_in(folder, "other"), "every training image is of the class \"a\"");
  CHECK_REFUSED(images_in(folder, "other/a"), "no labelled images");
  write_flat_image(folder, "d/Val/c/1.png", {6});
  CHECK_REFUSED(both(""), "the class \"c\"");
  write_flat_image(folder, "d/extra/a/1.png", {7});
  CHECK_REFUSED(both(""), "none of train/");
}

TEST_CASE("IDX files are read with or without gzip, and checked") {
  const ScratchFolder folder;
  const std::string images = idx_file({3, 1, 1}, "ABC");
  folder.write("train-images.idx3-ubyte", images);
  CHECK_REFUSED(images_in(folder, "."), "train-labels-idx1-ubyte");
  folder.write("train-labels.idx1-ubyte", idx_file({3}, {2, 0, 1}));
  folder.write("t10k-images-idx3-ubyte", idx_file({1, 2, 3}, "ZZZZZZ"));
  folder.write("t10k-labels-idx1-ubyte", idx_file({1}, {1}));
  REQUIRE(run_in(folder, "t10k-images-idx3-ubyte", "gzip").status == 0);
  REQUIRE(run_in(folder, "-k train-images.idx3-ubyte", "gzip").status == 0);  // as torchvision does
  const ImageSet set = images_in(folder, ".");
  CHECK(listed(set, set.training) == "2:65 0:66 1:67 ");
  CHECK(listed(set, set.validation) == "1:90 ");
  CHECK(set.batch(set.validation)[0].to_vector()[3] == doctest::Approx(90 / 127.5 - 1));

  const std::pair<std::string, const char*> cases[] = {
      {images + "D", "holds more"},
      {images.substr(0, images.size() - 1), "cut short"},
      {idx_file({2, 1, 1}, "AB"), "has 2 images"},
      {idx_file({3, 1 << 20, 1 << 20}, ""), "too large"},
      {"not an image", "not an IDX file"}};
  for (const auto& each : cases) {
    folder.write("train-images.idx3-ubyte", each.first);
    CHECK_REFUSED(images_in(folder, "."), each.second);
  }
}
