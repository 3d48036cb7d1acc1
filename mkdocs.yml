site_name: tdaxai
site_description: See why a model predicted what it did.
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: scripts/
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            members_order: source
nav:
  - index.md
  - Tasks:
      - diagrams.md
      - own-pipelines.md
      - top-features.md
      - paths.md
      - models.md
      - results.md
      - widgets.md
      - many-samples.md
      - teaching.md
  - Methods:
      - methods/landscapeshap.md
      - methods/exact-trees.md
      - methods/topshap.md
      - methods/paths.md
      - methods/sampling.md
  - Measured figures:
      - figures/landscapeshap.md
      - figures/topshap.md
      - figures/paths.md
      - figures/models.md
      - figures/interactive.md
  - api.md
  - architecture.md
