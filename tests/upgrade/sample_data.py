"""A small corpus of invented cases and documents."""

import json

DOCUMENTS = {
    "asthma": "Asthma is a disease of the airways. The symptoms of asthma are wheezing, cough and a tight chest.",
    "diabetes": "Diabetes is a disease of high blood sugar. The symptoms of diabetes are thirst and blurred vision.",
    "migraine": "Migraine is a recurring headache. The symptoms of migraine are throbbing pain and nausea.",
}
CASE_COUNT = 48  # for each hospital


def get_patient_id(hospital, index):
    return f"MRN-{hospital}-{index:03}"


def write_cases(path, *hospitals):
    """Write CASE_COUNT cases for each of `hospitals`, each of a different patient."""
    diseases = [*DOCUMENTS] * (CASE_COUNT // len(DOCUMENTS))
    return _write_rows(
        path,
        (
            {
                "id": f"{hospital}-{index}",
                "patient_id": get_patient_id(hospital, index),
                "specialty": hospital,
                "question": f"I have had {disease} for {index + 2} weeks. How is it treated?",
                "answer": f"Your doctor can treat {disease} with medicine, and will check you in {index + 2} days.",
            }
            for hospital in hospitals
            for index, disease in enumerate(diseases)
        ),
    )


def write_documents(path, documents=DOCUMENTS):
    return _write_rows(path, ({"id": name, "title": name.title(), "text": text} for name, text in documents.items()))


def _write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
