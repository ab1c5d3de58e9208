from nccr.serving.dataplane.lingering import Lingering


def waits(requests, gap):
    """Whether each run waits first, if one that waits gathers so many requests."""
    lingering, found = Lingering(lambda: False), []
    for run in range(1, 1000):
        found.append(lingering.is_worth_it(run * gap))
        lingering.count_run(requests if found[-1] else 1, run * gap)
    return found


def test_a_hidden_crowd_is_found_and_then_always_waited_for():
    assert all(waits(16, 0.001)[200:])


def test_a_client_or_two_seldom_wait_and_light_traffic_never():
    assert 0 < sum(waits(2, 0.001)) < 10
    assert not any(waits(16, 0.05))
