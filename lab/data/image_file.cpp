// PNG and JPEG files, through libpng, libjpeg and libexif.
#include <libexif/exif-data.h>
#include <png.h>

#include <cstdio>
#include <cstring>

#include "lab/data/image.hpp"
#include "tensor/file.hpp"

// Each of these two needs the includes above it.
#include <jpeglib.h>

#include <jerror.h>

namespace clearhead {
namespace {

constexpr std::string_view exif_mark("Exif\0\0", 6);

struct Decoded {
  Image image;
  std::string exif = {};  // starts with exif_mark, if there is any
};

// Its size is checked before its memory is taken.
Image blank_image(int64_t width, int64_t height, int64_t channels) {
  require(width * height <= most_image_pixels,
          "it is too large, at {} by {} pixels; the limit is {} million", width, height,
          most_image_pixels / 1'000'000);
  return {width, height, channels, std::vector<uint8_t>(width * height * channels)};
}

struct PngReader {
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* cause) { refuse("this PNG file is damaged ({})", cause); },
      [](png_structp, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(png);
};

Decoded decode_png(std::string_view unread) {
  const PngReader reader;
  png_structp png = reader.png;
  png_set_read_fn(png, &unread, [](png_structp from, png_bytep destination, size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(from));
    if (count > rest.size()) png_error(from, "it is cut short");
    std::memcpy(destination, rest.data(), count);
    rest.remove_prefix(count);
  });
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // ours comes next
  png_read_info(png, reader.info);
  Image image =
      blank_image(png_get_image_width(png, reader.info), png_get_image_height(png, reader.info), 0);
  png_set_expand(png);  // a palette, fewer than 8 bits, and a transparent colour
  png_set_strip_16(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  image = blank_image(image.width, image.height, png_get_channels(png, reader.info));
  for (int64_t row = 0; row < passes * image.height; ++row)
    png_read_row(png, &image.bytes[row % image.height * image.width * image.channels], nullptr);
  png_read_end(png, reader.info);

  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, reader.info, &size, &exif) == 0) return {std::move(image)};
  return {std::move(image), std::string(exif_mark) + std::string(exif, exif + size)};
}

[[noreturn]] void refuse_jpeg(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause = {};
  jpeg->err->format_message(jpeg, cause.data());
  refuse("this JPEG file is damaged, or of a rare kind ({})", cause.data());
}

// libjpeg only warns when pixels are lost, and paints them grey. Its other warnings are harmless.
void refuse_lost_pixels(j_common_ptr jpeg, int /*level*/) {
  for (const int code : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
    if (jpeg->err->msg_code == code) refuse_jpeg(jpeg);
  }
}

// JPEG files store CMYK inverted, so that 255 is no ink.
Image rgb_of_cmyk(Image image) {
  std::vector<uint8_t>& bytes = image.bytes;
  const int64_t count = 3 * image.width * image.height;
  for (int64_t i = 0; i < count; ++i)
    bytes[i] = (bytes[i / 3 * 4 + i % 3] * bytes[i / 3 * 4 + 3] + 127) / 255;
  bytes.resize(count);
  image.channels = 3;
  return image;
}

Decoded decode_jpeg(std::string_view file) {
  jpeg_error_mgr errors = {};
  jpeg_decompress_struct jpeg = {};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = refuse_jpeg;
  errors.emit_message = refuse_lost_pixels;
  jpeg_create_decompress(&jpeg);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(
      &jpeg, jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, reinterpret_cast<const uint8_t*>(file.data()), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  require(jpeg.num_components != 2 && jpeg.num_components <= 4, "it has {} channels",
          jpeg.num_components);

  auto [image, exif] =
      Decoded{blank_image(jpeg.image_width, jpeg.image_height, jpeg.num_components)};
  for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    if (!exif.starts_with(exif_mark)) exif.assign(marker->data, marker->data + marker->data_length);
  }
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    uint8_t* row = &image.bytes[jpeg.output_scanline * image.width * image.channels];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  return {image.channels == 4 ? rgb_of_cmyk(std::move(image)) : std::move(image), exif};
}

// From 1, which is upright, to 8.
int orientation_in(const std::string& exif) {
  if (!exif.starts_with(exif_mark)) return 1;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(exif.data()), exif.size()),
      exif_data_unref);
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

// A camera stores its sensor's rows, and notes which way up it was held.
Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool swaps = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image = blank_image(swaps ? stored.height : stored.width,
                            swaps ? stored.width : stored.height, stored.channels);
  auto next = image.bytes.begin();
  for (int64_t y = 0; y < image.height; ++y) {
    for (int64_t x = 0; x < image.width; ++x) {
      int64_t row = swaps ? x : y, column = swaps ? y : x;
      if (from_bottom) row = stored.height - 1 - row;
      if (from_right) column = stored.width - 1 - column;
      next = std::copy_n(&stored.bytes[(row * stored.width + column) * image.channels],
                         image.channels, next);
    }
  }
  return image;
}

Image without_alpha(Image image, Alpha alpha) {
  if (image.channels % 2 == 1) return image;
  const int64_t colours = --image.channels, count = image.width * image.height;
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t* pixel = &image.bytes[i * (colours + 1)];
    const int opacity = alpha == Alpha::dropped ? 255 : pixel[colours];
    for (int64_t c = 0; c < colours; ++c)
      image.bytes[i * colours + c] = (pixel[c] * opacity + 128 * (255 - opacity) + 127) / 255;
  }
  image.bytes.resize(count * colours);
  return image;
}

}  // namespace

Image read_image(const std::filesystem::path& path, Alpha alpha) {
  const std::string file = read_file(path, 1 << 30);
  try {
    const bool is_png = file.starts_with("\x89PNG");
    require(is_png || file.starts_with("\xFF\xD8"), "it is {}",
            file.empty() ? "empty" : "neither a PNG nor a JPEG file");
    auto [image, exif] = is_png ? decode_png(file) : decode_jpeg(file);
    return upright(without_alpha(std::move(image), alpha), orientation_in(exif));
  } catch (const InputError& error) {
    refuse("cannot read the image {}: {}", path.string(), error.what());
  }
}

std::string png_of(const Image& image) {
  constexpr std::array<png_uint_32, 4> formats = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                  PNG_FORMAT_RGBA};
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = image.width;
  png.height = image.height;
  png.format = formats.at(image.channels - 1);
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);  // NOLINT(bugprone-*): libpng's macro
  std::string file(size, 0);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.bytes.data(), 0, nullptr) == 0)
    throw Failure(fmt::format("cannot write a PNG image: {}", png.message));
  file.resize(size);
  return file;
}

}  // namespace clearhead
