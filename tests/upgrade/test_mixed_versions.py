"""Services are upgraded one at a time, so each must work with the others' earlier version."""

import pytest
from upgrade.consortium import HOSPITALS, SERVICES
from upgrade.installations import CURRENT
from upgrade.sample_data import write_documents

pytestmark = pytest.mark.slow

NEW_DOCUMENT = {"anemia": "Anemia is a lack of red blood cells. The symptoms of anemia are tiredness and pale skin."}


def upgrade_service(consortium, snapshot, service):
    """Restart `service` on the current code, and check that every hospital then answers the gateway."""
    consortium.stop_services(service)
    consortium.start_services(CURRENT, service)
    consortium.wait_until_ready()
    for hospital in HOSPITALS:
        wait_for_citation(consortium, snapshot, hospital, "asthma")


def wait_for_citation(consortium, snapshot, hospital, document_id):
    """Retry, since the gateway reconnects and nodes synchronise knowledge asynchronously."""
    request = {"model": hospital, "messages": [{"role": "user", "content": f"What are the symptoms of {document_id}?"}]}

    def is_cited():
        key = snapshot.keys["gateway"]["valid"]
        response = consortium.send_request("gateway", "POST", "/v1/chat/completions", key, json=request)
        citations = response.json()["fedbridge"]["citations"] if response.is_success else []
        return document_id in [citation["document_id"] for citation in citations]

    consortium.wait_until(is_cited, f"{hospital} to cite {document_id}")


def check_training_and_synchronisation(consortium, snapshot, tmp_path):
    assert consortium.train_round()["outcome"] == "released"
    consortium.run_command("knowledge", "knowledge", "import", write_documents(tmp_path / "new.jsonl", NEW_DOCUMENT))
    for hospital in HOSPITALS:
        wait_for_citation(consortium, snapshot, hospital, "anemia")


def test_an_earlier_node_works_with_the_current_server(release, previous, snapshot, tmp_path):
    with snapshot.open_consortium() as consortium:
        consortium.start_services(previous, *SERVICES)
        consortium.wait_until_ready()

        for service in ("knowledge", "server", "gateway", "north"):
            upgrade_service(consortium, snapshot, service)

        versions = {hospital["name"]: hospital["version"] for hospital in consortium.get_status()["hospitals"]}
        assert versions == {"north": CURRENT.read_line("--version").split()[-1], "south": release.version}
        check_training_and_synchronisation(consortium, snapshot, tmp_path)
        invitation = consortium.run_command("server", "hospitals", "invite", "east")
        previous.run_command("node", "join", invitation, "--home", tmp_path / "east")


def test_a_current_node_works_with_an_earlier_server(previous, snapshot, tmp_path):
    with snapshot.open_consortium() as consortium:
        consortium.start_services(previous, *SERVICES)
        consortium.wait_until_ready()

        for service in ("north", "gateway"):
            upgrade_service(consortium, snapshot, service)

        check_training_and_synchronisation(consortium, snapshot, tmp_path)
        upgrade_service(consortium, snapshot, "server")  # Only the knowledge service and south are left.
