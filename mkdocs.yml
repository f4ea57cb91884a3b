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
  - Start: [quickstart.md, playground.md, install.md, troubleshooting.md]
  - Lessons: lessons/*
  - Build it yourself: track/*
  - Teach: [teaching.md]
  - Train: [command.md, data.md, tasks.md, vision.md, translation.md, models.md, diagnosis.md, report.md, files.md]
  - QK-Norm: [attention.md, experiments.md, long-context.md, real-models.md]
  - The library: [api.md, reference.md, from-pytorch.md, gradients.md, performance.md, cuda.md]
  - The project: [architecture.md, CONTRIBUTING.md, CHANGELOG.md, compatibility.md]
