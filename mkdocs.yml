site_name: unplait
site_description: Turn a gene expression table into a few named, testable biological signals
strict: true
use_directory_urls: false
theme:
  name: material
  font: false # no request leaves the site
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, toc]
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            merge_init_into_class: true
validation:
  anchors: warn
nav:
  - index.md
  - Jobs:
      - analyse.md
      - app.md
      - tutorial.md
      - studies.md
      - classify.md
      - gate-to-survival.md
      - single-cells.md
  - Methods:
      - fit.md
      - project.md
      - compendia.md
      - traits.md
      - cells.md
      - diseases.md
      - map.md
      - compare.md
      - enrichment.md
      - survival.md
  - Reference:
      - inputs.md
      - formats.md
      - commands.md
      - api.md
      - papers.md
      - benchmarks.md
      - contributing.md
