from compare.sketches import sketch
from opclock.model.operators import Operator
from opclock.query.graph import GraphFilter, graph


def test_boxes_that_differ_only_in_phase_say_it_and_are_found_by_it():
    phases = ("backward", "forward")
    run = sketch(
        {Operator("add", "Add", phase=phase, in_graph=False): 100 for phase in phases}
    ).trace()
    picture = graph(run, GraphFilter(detail="timed"))
    labels = [f"add [{phase}]" for phase in phases]
    assert sorted(box.label for box in picture.boxes[1:]) == labels
    assert sorted(spot.label for spot in picture.hot_spots) == labels
    assert graph(run, GraphFilter(search="[forward] add")).matches == ["add [forward]"]
