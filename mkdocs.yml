site_name: ODE2VAE and a VAE zoo
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            heading_level: 3
            members_order: source
            preload_modules: [vae_zoo]
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/thesis.md
      - tutorials/recording.md
      - tutorials/equations.md
      - tutorials/clip.md
      - tutorials/machine.md
      - tutorials/zoo.md
  - ODE2VAE:
      - training.md
      - own_data.md
      - recordings.md
      - equations.md
      - video.md
      - driven.md
      - library.md
      - model.md
      - datasets.md
      - results.md
      - original.md
  - The zoo:
      - zoo.md
      - zoo_results.md
  - api.md
  - speed.md
  - development.md
