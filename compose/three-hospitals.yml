# Three hospitals instead of ten, which fits in 4.2 GB:
#   docker compose -f docker-compose.yml -f compose/three-hospitals.yml up
services:
  setup: &three {environment: {DEMO_HOSPITALS: "3"}}
  invite: *three
  demo: *three
  hospital-4: &absent {profiles: [absent]}
  hospital-5: *absent
  hospital-6: *absent
  hospital-7: *absent
  hospital-8: *absent
  hospital-9: *absent
  hospital-10: *absent
