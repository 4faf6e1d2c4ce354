site_name: tabq
site_description: Q-learning that you can check
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            show_attribute_values: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            inherited_members: true
            members: false
markdown_extensions:
  - pymdownx.betterem:
      smart_enable: all  # so that Q* and V* keep their stars
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - index.md
  - Describe a problem:
      - simulators.md
      - problems.md
      - tables.md
      - objectives.md
  - Find and use a policy:
      - decisions.md
      - training.md
      - deep.md
      - logs.md
      - results.md
      - policies.md
  - Experiment:
      - compare.md
      - adding-a-rule.md
      - games.md
  - Teach:
      - Tutorial: tutorial.md
      - lab.md
      - checking.md
  - Background:
      - methods.md
      - benchmarks.md
  - Reference:
      - settings.md
      - python.md
      - files.md
      - architecture.md
      - changelog.md
