site_name: npusim
site_description: A bit-exact, cycle-approximate simulator of Arm's Ethos-U NPUs
site_dir: build/site
use_directory_urls: false # so that the site can be read from disk, with no server
exclude_docs: |
  *.py
  __pycache__/

# A broken link or anchor, or a page that is missing from the nav, fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # the site fetches nothing
  navigation_depth: 3
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Tutorial for PyTorch: tutorial-pytorch.md
  - How to:
      - how-to/run-a-model.md
      - how-to/run-from-firmware.md
      - how-to/put-in-firmware.md
      - how-to/boot-firmware.md
      - how-to/replace-the-fvp.md
      - how-to/run-tosa.md
      - how-to/name-and-verify-executorch.md
      - how-to/use-python.md
      - how-to/time-on-a-board.md
      - how-to/describe-a-system.md
      - how-to/calibrate.md
      - how-to/fit-the-arena.md
      - how-to/get-advice.md
      - how-to/cut-a-model.md
      - how-to/plot-a-run.md
      - how-to/write-a-report.md
      - how-to/compare-runs.md
      - how-to/sweep.md
      - how-to/measure-accuracy.md
      - how-to/gate-ci.md
      - how-to/debug-an-inference.md
      - how-to/verify-values.md
      - how-to/check-a-stream.md
      - how-to/look-inside-a-run.md
      - how-to/edit-a-stream.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/formats.md
      - reference/models.md
      - reference/executorch.md
      - reference/boards.md
      - reference/systems.md
      - reference/measurements.md
      - reference/constants.md
      - reference/instructions.md
      - reference/registers.md
      - reference/firmware.md
      - reference/checks.md
      - reference/limits.md
      - reference/vela-faults.md
  - Explanation:
      - explanation/glossary.md
      - explanation/convolution.md
      - explanation/timing.md
      - explanation/cpu.md
      - explanation/accuracy.md
      - explanation/exactness.md
      - explanation/speed.md
      - explanation/rtl.md
      - architecture.md
