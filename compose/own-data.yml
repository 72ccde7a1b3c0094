# Your own JSON Lines instead of the sample. The files must be readable by everyone, or by user 10001.
#   CASES=./cases.jsonl KNOWLEDGE=./knowledge.jsonl docker compose -f docker-compose.yml -f compose/own-data.yml up
services:
  setup: &own-data
    environment: {DEMO_CASES: /input/cases.jsonl, DEMO_KNOWLEDGE: /input/knowledge.jsonl}
    volumes:
      - {type: bind, source: "${CASES:?name a file of cases}", target: /input/cases.jsonl, read_only: true}
      - {type: bind, source: "${KNOWLEDGE:?name a file of documents}", target: /input/knowledge.jsonl, read_only: true}
  invite: *own-data
  demo: *own-data
