site_name: Linkwright
site_description: Run a URDF in a physics engine and in its derived equations, and see to how many digits they agree.
use_directory_urls: false  # so that site/index.html can be opened without a server
exclude_docs: "*.py"
hooks: [docs/site_hooks.py]
watch: [linkwright, examples]

# With --strict, as in `make docs`, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default fonts come from an outside host
  icon:
    logo: material/vector-polyline
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy, search.highlight, toc.follow]

extra_css: [site.css]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the anchors of a repository browser

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters: ["!^_", "!^model_config$"]
            inherited_members: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            show_symbol_type_heading: true
            signature_crossrefs: true
            summary: {classes: true, functions: true}

nav:
  - Start:
      - Overview: index.md
      - install.md
      - Tutorials:
          - Check my wheeled robot: tutorial.md
          - Prototype a legged controller: tutorials/legged-controller.md
          - Design a gait: tutorials/gait.md
          - Run a study: tutorials/study.md
      - Looking at results:
          - The workbench: workbench.md
          - viewing.md
          - notebooks.md
  - Guides:
      - Describe a robot:
          - robot-files.md
          - other-robots.md
          - wheels.md
          - meshes.md
          - inertia.md
          - linkages.md
          - actuators.md
          - sensors.md
      - Set up a run:
          - scenarios.md
          - world.md
          - media.md
          - elements.md
          - simulator.md
      - Control:
          - controllers.md
          - control-design.md
          - whole-body.md
          - gym.md
      - Trust a result:
          - cross-check.md
          - audit.md
      - Analyse:
          - analysis.md
          - geometry.md
          - equations.md
          - own-model.md
          - steady.md
          - walking.md
      - Optimise and plan:
          - optimize.md
          - optimize-steady.md
          - optimize-motion.md
          - planning.md
      - Studies and data:
          - sweeps.md
          - batches.md
          - fit.md
          - measurements.md
          - export.md
  - Mechanisms:
      - All built-ins: mechanisms.md
      - On wheels:
          - mechanisms/two-link-snake.md
          - mechanisms/n-link-snake.md
          - mechanisms/twistcar.md
          - mechanisms/differential-drive.md
          - mechanisms/car-with-trailer.md
          - mechanisms/balancer.md
          - mechanisms/rolling-disc.md
          - mechanisms/bicycle.md
      - In water and sand:
          - mechanisms/swimmers.md
          - mechanisms/elastic-swimmer.md
          - mechanisms/serpenoid-swimmer.md
          - mechanisms/helical-swimmer.md
          - mechanisms/ideal-fluid-swimmer.md
          - mechanisms/sand-swimmer.md
      - In air and space:
          - mechanisms/ornithopter.md
          - mechanisms/falling-cat.md
          - mechanisms/satellite.md
      - On feet:
          - mechanisms/sarrus-linkage.md
          - mechanisms/inchworm.md
          - mechanisms/hexapod.md
          - mechanisms/exoskeleton-leg.md
          - mechanisms/simian.md
      - From the textbooks:
          - mechanisms/classic-systems.md
  - Reference:
      - conventions.md
      - commands.md
      - limits.md
      - Python:
          - api.md
          - reference/linkwright.md
          - reference/linkwright.wholebody.md
          - reference/linkwright.gym.md
      - How it works:
          - theory.md
          - engine.md
          - mujoco.md
          - audit-laws.md
      - For developers:
          - architecture.md
          - benchmarks.md
