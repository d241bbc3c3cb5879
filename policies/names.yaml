# yaml-language-server: $schema=./schema.json
# Masks people's names, places and street addresses in English and Chinese, besides the default entities.
#
#   pip install ".[ner]"
#   handrail models install policies/names.yaml
version: 1
stages:
  - use: pii
    ner:
      en: handrail-en
      zh: handrail-zh
