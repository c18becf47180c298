# Each entry overrides those above it. ssmcast/config/schema.py has every key and its default.
defaults:
  - schema
  - model: MambaSimple
  - task: long_term_forecast
  - optional model_on_task: ${model}_${task}
  - data: demo
  - experiment: null
  - _self_
