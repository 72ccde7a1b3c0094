"""The evaluation tasks: closed questions, consultations and MT-Bench."""
