# ./run docs builds this into build/site. site/ has the theme and the hooks.
site_name: Clearhead
use_directory_urls: false  # so that it opens from a folder, with no server
site_dir: build/site
strict: true
theme: {name: null, custom_dir: site/theme}
plugins: []
hooks: [site/hooks.py]
exclude_docs: figures/source/
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
markdown_extensions:
  - codehilite: {guess_lang: false}
nav:
  - Clearhead: index.md
  - Learn: [glossary.md, gradients.md, from-pytorch.md, architecture.md]
  - Lessons: lessons/*
  - Build it yourself: track/*
  - Teach: [teaching.md]
  - Research:
      [command.md, data.md, attention.md, experiments.md, diagnosis.md, report.md, models.md, real-models.md, files.md]
  - Speed: [performance.md, cuda.md, scaling.md]
  - The library: [api.md, reference.md, install.md, compatibility.md, CONTRIBUTING.md]
