from support.demo_process import wait_until

from fedbridge.runtime.background import LazyResource


def test_a_lazy_resource_is_unloaded_when_idle_and_reloaded_on_use():
    finalized = []

    class Model:
        def __del__(self):
            finalized.append(True)

    model = LazyResource(Model, idle_seconds=0.01)
    model.get_value()

    assert wait_until(lambda: finalized, timeout=30)
    assert isinstance(model.get_value(), Model)
