#!/usr/bin/env bash
# Downloads a public data set into data/, and checks that it is the one that the docs' figures are for.
#
#   ./run data NAME [--from URL]
#
# A file:// URL takes a copy that you already have. For a set of several files, it names their folder.
#
# datasets.tsv has a row for each file: the set's name, the file's path under data/, its SHA-256 once
# it is unpacked, and its URL. A set's first row adds its credit, and any folder where a package puts it.
set -euo pipefail

catalogue=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/datasets.tsv
refuse() { echo "data: $*" >&2 && exit 2; }
hash_of() { sha256sum <"$1" | cut -d ' ' -f 1; }

# fetch TARGET HASH URL
fetch() {
  if [[ -e $1 ]]; then
    [[ $(hash_of "$1") == "$2" ]] || refuse "$1 holds other data; move it away first"
    return
  fi
  mkdir -p data
  draft=$(mktemp data/.download.XXXXXX)
  trap 'rm -f "$draft"' EXIT
  # With --force, gzip passes on unchanged a file that is not compressed.
  curl --fail --location --silent --show-error --url "$3" | gzip --decompress --stdout --force >"$draft" ||
    { echo "data: cannot download $3" >&2 && exit 1; }
  [[ $(hash_of "$draft") == "$2" ]] || refuse "$3 does not have the SHA-256 $2"
  chmod a+r "$draft"
  mkdir -p "$(dirname "$1")"
  mv "$draft" "$1"
}

[[ $# == 1 || ($# == 3 && $2 == --from) ]] || refuse "usage: ./run data NAME [--from URL]"
rows=$(wanted=$1 awk -F '\t' '$1 == ENVIRON["wanted"]' "$catalogue")
[[ -n $rows ]] || refuse "the data sets are: $(cut -f 1 "$catalogue" | uniq | xargs)"
IFS=$'\t' read -r _ first_file _ _ credit installed <<<"$rows"
from=${3:-}
if [[ -z $from && -d $installed ]]; then from=file://$installed; fi

while IFS=$'\t' read -r _ file hash url _; do
  if [[ -n $from && $file == */* ]]; then url=${from%/}/${url##*/}; else url=${from:-$url}; fi
  fetch "data/$file" "$hash" "$url"
done <<<"$rows"
echo "$credit" >&2
echo "data/${first_file%/*}"
