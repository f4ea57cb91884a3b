#include "lab/support/byte_source.hpp"

#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <span>

#include "lab/support/text.hpp"
#include "tensor/error.hpp"
#include "tensor/file.hpp"

namespace clearhead {
namespace {

using namespace std::string_view_literals;

enum class Progress : std::uint8_t { going, ended, damaged };
// Unpacks a part of one stream, and moves both buffers past what it has used.
using Decompressor = std::function<Progress(std::span<char>& in, std::span<char>& out)>;

// zlib, bzip2 and xz share the names of their streams' fields.
template <class Stream, class End, class Start, class Step>
Decompressor decompressor(End end, Start start, Step step, int going, int ended) {
  const std::shared_ptr<Stream> stream(new Stream(), [end](Stream* used) {
    end(used);
    delete used;
  });
  if (start(stream.get()) != 0) throw std::bad_alloc();
  return [=](std::span<char>& in, std::span<char>& out) {
    stream->next_in = reinterpret_cast<decltype(stream->next_out)>(in.data());
    stream->next_out = reinterpret_cast<decltype(stream->next_out)>(out.data());
    stream->avail_in = in.size();
    stream->avail_out = out.size();
    const int status = step(stream.get());
    in = in.last(stream->avail_in);
    out = out.last(stream->avail_out);
    return status == going   ? Progress::going
           : status == ended ? Progress::ended
                             : Progress::damaged;
  };
}

Decompressor gzip_stream() {
  return decompressor<z_stream>(
      inflateEnd, [](z_stream* s) { return inflateInit2(s, 16 + MAX_WBITS); },
      [](z_stream* s) { return inflate(s, Z_NO_FLUSH); }, Z_OK, Z_STREAM_END);
}

Decompressor bzip2_stream() {
  return decompressor<bz_stream>(
      BZ2_bzDecompressEnd, [](bz_stream* s) { return BZ2_bzDecompressInit(s, 0, 0); },
      BZ2_bzDecompress, BZ_OK, BZ_STREAM_END);
}

Decompressor xz_stream() {
  return decompressor<lzma_stream>(
      lzma_end, [](lzma_stream* s) { return lzma_stream_decoder(s, UINT64_MAX, 0); },
      [](lzma_stream* s) { return lzma_code(s, LZMA_RUN); }, LZMA_OK, LZMA_STREAM_END);
}

Decompressor zstd_stream() {
  const std::shared_ptr<ZSTD_DCtx> stream(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!stream) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(stream.get(), ZSTD_d_windowLogMax, 31);  // as zstd --long=31 needs
  return [stream](std::span<char>& in, std::span<char>& out) {
    ZSTD_inBuffer from = {in.data(), in.size(), 0};
    ZSTD_outBuffer to = {out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(stream.get(), &to, &from);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    if (ZSTD_isError(status) != 0) return Progress::damaged;
    return status == 0 ? Progress::ended : Progress::going;
  };
}

// The library that unpacks a file which starts with these bytes. Null if it is not compressed.
auto stream_for(std::string_view start) -> Decompressor (*)() {
  if (start.starts_with("\x1F\x8B\x08")) return gzip_stream;
  if (start.starts_with("\xFD\x37zXZ\0"sv)) return xz_stream;
  if (start.starts_with("BZh") && (start.find("1AY&SY") == 4 || start.find("\x17rE8P") == 4))
    return bzip2_stream;
  const bool starts_with_skipped_frame = start.find("*M\x18") == 1;  // as pzstd writes
  return start.starts_with("\x28\xB5\x2F\xFD") || starts_with_skipped_frame ? zstd_stream : nullptr;
}

class Unpacker {
 public:
  explicit Unpacker(const std::filesystem::path& path)
      : path_(path), file_(path, File::Mode::read) {
    refill();
    new_stream_ = stream_for({unread_.data(), std::min<size_t>(unread_.size(), 16)});
    require(new_stream_ != nullptr || !has_compressed_name(path),
            "{} is named as a compressed file, but is not one. A failed download leaves such a "
            "file, so download it again; if it has already been unpacked, rename it",
            path.string());
  }

  int64_t read(std::span<char> out) {
    const size_t wanted = out.size();
    while (!out.empty() && (refill() || stream_)) {
      if (new_stream_ != nullptr) {
        unpack_into(out);
        continue;
      }
      const size_t count = std::min(out.size(), unread_.size());
      std::copy_n(unread_.begin(), count, out.begin());
      unread_ = unread_.subspan(count);
      out = out.subspan(count);
    }
    return static_cast<int64_t>(wanted - out.size());
  }

  bool is_compressed() const { return new_stream_ != nullptr; }

 private:
  // Returns false at the end of the file.
  bool refill() {
    if (unread_.empty())
      unread_ = std::span(chunk_).first(file_.read(chunk_.data(), chunk_.size()));
    return !unread_.empty();
  }

  // A file may hold several streams one after another, and zeros may pad them.
  void unpack_into(std::span<char>& out) {
    if (!stream_ && unread_[0] == 0) {
      unread_ = unread_.subspan(1);
      return;
    }
    if (!stream_) stream_ = new_stream_();
    const size_t space = out.size();
    const bool is_starved = unread_.empty();
    const Progress progress = stream_(unread_, out);
    if (progress == Progress::ended) return void(stream_ = nullptr);
    require(!is_starved || out.size() < space,
            "{} is cut short, so it cannot be unpacked; download or copy it again", path_.string());
    require(progress == Progress::going,
            "{} is damaged, so it cannot be unpacked; download or copy it again", path_.string());
  }

  std::filesystem::path path_;
  File file_;
  std::array<char, 1 << 16> chunk_ = {};
  std::span<char> unread_;
  Decompressor (*new_stream_)() = nullptr;
  Decompressor stream_;
};

}  // namespace

ByteSource bytes_of_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<File>(path, File::Mode::read);
  return {[file](char* destination, int64_t bytes) { return file->read(destination, bytes); }};
}

ByteSource unpacked_bytes(const std::filesystem::path& path) {
  const auto unpacker = std::make_shared<Unpacker>(path);
  return {[unpacker](char* destination, int64_t bytes) {
            return unpacker->read({destination, static_cast<size_t>(bytes)});
          },
          unpacker->is_compressed()};
}

bool has_compressed_name(const std::filesystem::path& path) {
  constexpr std::array endings = {".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2"};
  return std::count(endings.begin(), endings.end(), in_lower_case(path.extension())) > 0;
}

std::filesystem::path unpacked_name(std::filesystem::path path) {
  return path.replace_extension(has_compressed_name(path) ? "" : in_lower_case(path.extension()));
}

}  // namespace clearhead
