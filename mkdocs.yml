site_name: whichk
site_description: How many clusters are in this table?
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Using it:
      - walk-through.md
      - surveys.md
      - texts.md
      - cells.md
      - scoring.md
      - methods.md
      - command.md
      - api.md
      - input.md
      - output.md
      - large-data.md
      - coming-from.md
  - Methods:
      - default-method.md
      - criteria.md
      - clusterers.md
      - fuzzy.md
      - paper.md
  - The project:
      - accuracy.md
      - speed.md
      - architecture.md
