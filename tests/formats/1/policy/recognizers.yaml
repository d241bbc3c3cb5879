supported_languages: [en, de]
global_regex_flags: 26
recognizers:
  - name: Badges
    supported_entity: BADGE
    supported_languages:
      - language: en
        context: [badge]
      - language: de
        context: [Ausweis]
    patterns:
      - name: bare
        regex: '(?<!\d)\d{6}(?!\d)'
        score: 0.1
  - name: Projects
    supported_entity: PROJECT
    deny_list:
      - Kestrel
      - Möwe
