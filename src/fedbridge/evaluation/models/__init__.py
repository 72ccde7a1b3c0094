"""The models under evaluation, with or without retrieval, and the runners that execute them."""
