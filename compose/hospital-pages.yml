# The first hospital's pages, on loopback. Publishing a port gives that hospital's network an external route.
#   docker compose -f docker-compose.yml -f compose/hospital-pages.yml up
#   docker compose exec hospital-1 fedbridge keys link                     # its console
#   docker compose exec hospital-1 fedbridge keys link --role clinician    # its ask page
services:
  hospital-1:
    environment:
      FEDBRIDGE_PAGES_PORT: "8705"
      FEDBRIDGE_PAGES_URL: http://127.0.0.1:${HOSPITAL_PORT:-8704}
    networks: [hospital-1, outside]
    ports: ["127.0.0.1:${HOSPITAL_PORT:-8704}:8705"]
