site_name: auditkit
site_description: Find the flaws in a model evaluation, and price each one.
use_directory_urls: false  # So that the built site opens from a folder.

# No web font and no repo_url: either would make the site use the network.
theme:
  name: material
  font: false
  icon:
    logo: material/magnify-scan
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }
  features: [content.code.copy, navigation.footer, navigation.indexes]
extra_css: [style.css]

hooks: [manual/repository.py, manual/reference.py]
watch: [README.md, auditkit]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            force_inspection: true  # Metrics and audit() get their signatures at import.
            filters: ["!^_"]
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - How to:
      - review.md
      - regulator.md
      - gate.md
      - metrics.md
      - intervals.md
      - contamination.md
      - shortcuts.md
      - slices.md
      - images.md
      - text.md
      - large-data.md
  - Case studies: []  # Filled by manual/repository.py.
  - Checks: [checks.md]  # Extended by manual/reference.py.
  - Reference:
      - audit.md
      - configuration.md
      - commands.md
      - api.md
      - tables.md
      - models.md
      - reports.md
  - methods.md
  - Benchmarks:
      - detection.md
      - peers.md
      - benchmarks.md
      - speed.md
  - architecture.md
