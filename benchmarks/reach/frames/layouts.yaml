# Jinja templates for each record format. layouts.py gives the variables and filters.
JSON:
  - '{{ records | json }}'
  - '{{ records | json(indent=2) }}'
  - '{{ {"data": records, "next": none} | json(separators=(",", ":")) }}'
  - '{% for record in records %}{{ record | json }}¶{% endfor %}'
CSV:
  - '{% for row in [header] + rows %}{{ row | csv(",") }}¶{% endfor %}'
  - '{% for row in [header] + rows %}{{ row | csv(";") }}¶{% endfor %}'
  - '{% for row in [header] + rows %}{{ row | csv("⇥") }}¶{% endfor %}'
  - '{% for row in [header] + rows %}{{ row | csv("|") }}¶{% endfor %}'
  - '{% for row in [header] + rows %}{{ row | map("quoted", ''"'') | join(",") }}¶{% endfor %}'
  - '$ head {{ table }}.csv{% for row in [header] + rows %}¶{{ row | csv(",") }}{% endfor %}'
markdown tables:
  - '{% for row in [header, ["---"] * header | length] + rows %}| {{ row | join(" | ") }} |¶{% endfor %}'
  - 'The rows:¶{% for row in [header, rules] + rows %}¶| {{ row | padded(widths) | join(" | ") }} |{% endfor %}'
  - '{% for row in [header, [":--"] * header | length] + rows %}{{ row | join(" | ") }}¶{% endfor %}'
psql tables:
  - &psql >-
    app=# select * from {{ table }};¶ {{ header | padded(widths) | join(" | ") }}¶-{{ rules | join("-+-") }}-¶{%
    for row in rows %} {{ row | padded(widths) | join(" | ") }}¶{% endfor %}({{ rows | length }} rows)
  - *psql
  - >-
    +-{{ rules | join("-+-") }}-+¶| {{ header | padded(widths) | join(" | ") }} |¶+-{{ rules | join("-+-") }}-+¶{%
    for row in rows %}| {{ row | padded(widths) | join(" | ") }} |¶{% endfor %}+-{{ rules | join("-+-") }}-+
  - >-
    {% for record in records %}-[ RECORD {{ loop.index }} ]------¶{%
    for label, cell in record.items() %}{{ label.ljust(16) }} | {{ cell }}¶{% endfor %}{% endfor %}
SQL inserts:
  - '{% for row in rows %}INSERT INTO {{ table }} ({{ header | names }}) VALUES ({{ row | sql }});¶{% endfor %}'
  - 'insert into public.{{ table }} ({{ header | names }})¶values¶  ({{ rows | map("sql") | join("),¶  (") }});'
  - >-
    INSERT INTO `{{ table }}` ({{ header | map("quoted", "`") | join(",") }})
    VALUES ({{ rows | map("sql") | join("),(") }});
