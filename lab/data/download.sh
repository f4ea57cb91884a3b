#!/usr/bin/env bash
# Downloads a public text into data/, and checks that it is the one that the docs' figures are for.
#
#   ./run data NAME [--from URL]      a file:// URL takes a copy that you already have
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
refuse() { echo "data: $*" >&2 && exit 2; }
hash_of() { sha256sum <"$1" | cut -d ' ' -f 1; }

[[ $# == 1 || ($# == 3 && $2 == --from) ]] || refuse "usage: ./run data NAME [--from URL]"
while IFS=$'\t' read -r name file hash url credit; do
  [[ $name == "$1" ]] && break
done <"$here/datasets.tsv"
[[ $name == "$1" && -n $name ]] || refuse "the texts are: $(cut -f 1 "$here/datasets.tsv" | xargs)"
target=data/$file
url=${3:-$url}

if [[ -e $target ]]; then
  [[ $(hash_of "$target") == "$hash" ]] || refuse "$target is another text; move it away first"
else
  mkdir -p data
  draft=$(mktemp data/.download.XXXXXX)
  trap 'rm -f "$draft"' EXIT
  curl --fail --location --silent --show-error --output "$draft" --url "$url" ||
    { echo "data: cannot download $url" >&2 && exit 1; }
  [[ $(hash_of "$draft") == "$hash" ]] || refuse "$url does not have the SHA-256 $hash"
  chmod a+r "$draft"
  mv "$draft" "$target"
fi
echo "$credit" >&2
echo "$target"
