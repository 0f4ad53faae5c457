import json
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from langsmith import tracing_context
from langsmith.utils import tracing_is_enabled
from pydantic import ValidationError, field_validator

from tradefloor.core.errors import InputError, RunStopped
from tradefloor.integrations import Decision, langgraph_agent
from tradefloor.testing import Call, Turn


class Desk(TypedDict):
    text: str
    answer: object


DESK = {
    "input_builder": lambda payload, text: {"text": text},
    "output_parser": lambda state: state["answer"],
}


def model(**fields):
    return ChatOpenAI(model="model-one", stream_usage=True, **fields)


def graph_of(node, state=MessagesState, **compiled):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(**compiled)


def adapting(graph, **keywords):
    return lambda blueprint, **options: langgraph_agent(graph, **keywords, **options)


def structured(schema, method):
    chain = model().with_structured_output(schema, method=method)
    return adapting(graph_of(lambda state: {"answer": chain.invoke(state["text"])}, Desk), **DESK)


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_a_changed_schema_of_the_same_name_is_refused(rig, method):
    rig.build = structured(Decision, method)
    rig.replay(rig.record(1))
    wider = type("Decision", (Decision,), {"__annotations__": {"nerve": int}, "nerve": 0})
    wider.__doc__ = Decision.__doc__
    rig.build = structured(wider, method)
    rig.refusal("nerve")


def test_a_structured_answers_validators_apply_once(rig):
    class Signed(Decision):
        @field_validator("rationale")
        @classmethod
        def sign(cls, text):
            return f"{text} Signed."

    rig.build = structured(Signed, "json_schema")
    seen = []
    rig.record(1, postprocess=lambda answer, payload: seen.append(answer.rationale) or answer)
    assert seen == ["Scripted. Signed."] * 2


def streams(state):
    return {"answer": "".join((model() | StrOutputParser()).stream(state["text"]))}


async def streams_async(state):
    return {"answer": "".join([chunk.text async for chunk in model().astream(state["text"])])}


@pytest.mark.parametrize("node", [streams, streams_async])
def test_a_models_own_stream_is_recorded(rig, node):
    rig.build = adapting(graph_of(node, Desk), **DESK)
    rig.replay(rig.record(1))
    assert all(asked.body["stream"] for asked in rig.server.requests)


def test_a_batch_is_a_row_for_each_call(rig):
    graph = graph_of(lambda state: {"messages": model().batch(["Bull?", "Bear?", "Decide."])})
    rig.build = adapting(graph)
    rig.replay(rig.record(3))


def test_a_cache_does_not_answer_for_the_model(rig):
    agent = langgraph_agent(create_agent(model(cache=InMemoryCache())))
    for repeat in (0, 1):
        rig.play(agent, repeat, days=1)
    assert rig.server.count == 2


def test_default_headers_are_not_stored(rig):
    rig.build = adapting(create_agent(model(default_headers={"X-Gateway": "planted"})))
    rig.record(1)
    assert "planted" not in rig.path.read_text()


def test_sync_middleware_runs_and_async_middleware_names_its_keyword(rig):
    @wrap_model_call
    def blocking(request, handler):
        return handler(request)

    @wrap_model_call
    async def awaiting(request, handler):
        return await handler(request)

    assert rig.play(langgraph_agent(create_agent(model(), middleware=[blocking]))).trades == 2
    graph = create_agent(model(), middleware=[awaiting])
    with pytest.raises(RunStopped, match="asynchronous=True"):
        rig.play(langgraph_agent(graph))
    assert rig.play(langgraph_agent(graph, asynchronous=True)).trades == 2


def test_each_episode_has_its_own_checkpoints_and_the_users_are_not_written(rig):
    saver = InMemorySaver()
    graph = create_agent(model(), checkpointer=saver, response_format=ToolStrategy(Decision))
    agent = langgraph_agent(graph, config={"configurable": {"thread_id": "mine"}})
    rig.server.script = lambda asked: [Call("Decision", rig.answer(asked.number))]
    cards = [rig.play(agent, repeat) for repeat in (0, 1)]
    assert [asked.text.count("Day ") for asked in rig.server.requests] == [1, 2, 1, 2]
    assert [card.trades for card in cards] == [2, 2]
    assert not saver.storage


def test_an_earlier_structured_answer_is_never_traded_again(rig):
    class State(MessagesState):
        structured_response: object

    def decide(state):
        first = {} if len(state["messages"]) > 1 else {"structured_response": rig.answer(9)}
        return first | {"messages": [("ai", '{"actions": []}')]}

    card = rig.play(langgraph_agent(graph_of(decide, State), memory=True))
    assert (card.trades, card.errors) == (1, ())


def test_each_episode_starts_from_a_copy_of_the_store(rig):
    store, seen = InMemoryStore(), []
    store.put(("desk",), "days", {"count": 10})

    def count(state, *, store):
        seen.append(store.get(("desk",), "days").value["count"])
        store.put(("desk",), "days", {"count": seen[-1] + 1})
        return {"messages": [("ai", '{"actions": []}')]}

    agent = langgraph_agent(graph_of(count, store=store))
    for repeat in (0, 1):
        rig.play(agent, repeat)
    assert seen == [10, 11, 10, 11]


def test_the_model_keeps_what_the_tasks_tools_said_while_it_uses_the_graphs_own(rig):
    def outlook(symbol: str) -> str:
        """The outlook for a company."""
        return "bright"

    book, own = (Call(name, {"symbol": rig.symbol}) for name in ("book", "outlook"))
    turns = {0: [book, own], 2: [own], 3: rig.answer(1)}
    rig.server.script = lambda asked: turns[len(asked.results)]
    rig.build = adapting(create_agent(model(), [outlook]), tools=["book"])
    rig.replay(rig.record(3))
    depth, skipped, said = rig.server.requests[-1].results
    assert ("bids" in depth, "not run" in skipped, said) == (True, True, "bright")


def test_a_model_that_never_stops_calling_tools_is_stopped(rig):
    rig.server.script = [Call("book", {"symbol": rig.symbol})]
    card = rig.play(langgraph_agent(create_agent(model()), tools=True), days=1)
    assert "25 rounds" in card.errors[0]


def test_config_and_context_reach_the_graph_and_tracing_does_not(rig):
    seen = []

    def look(state, config, runtime):
        seen.append((config["configurable"]["desk"], runtime.context, tracing_is_enabled()))

    agent = langgraph_agent(graph_of(look), config={"configurable": {"desk": 1}}, context={"a": 2})
    with tracing_context(enabled="local"):  # traced in memory only
        rig.play(agent, days=1)
    assert seen == [(1, {"a": 2}, False)]


@pytest.mark.parametrize(
    ("node", "message"),
    [(lambda state: None, "added no answer"), (lambda state: interrupt("Sure?"), "interrupt")],
)
def test_a_graph_that_gives_no_answer_is_an_error_and_not_a_hold(rig, node, message):
    assert message in rig.play(langgraph_agent(graph_of(node)), days=1).errors[0]


def test_a_graph_that_cannot_be_run_as_it_is_says_what_to_give():
    with pytest.raises(InputError, match="input_builder"):
        langgraph_agent(graph_of(streams, Desk))
    with pytest.raises(InputError, match="compile"):
        langgraph_agent(StateGraph(Desk))


def test_an_in_process_model_in_the_users_own_threads_is_recorded(rig):
    said = iter([json.dumps(rig.answer(5))] * 2)
    fake = GenericFakeChatModel(messages=said)

    def decide(state):
        with ThreadPoolExecutor(1) as pool:
            return {"messages": [pool.submit(fake.invoke, "Decide.").result()]}

    rig.build = adapting(graph_of(decide))
    rig.replay(rig.record())


def test_another_frameworks_agent_in_a_node_is_recorded_at_the_wire(rig):
    analyst = pydantic_ai.Agent("openai-chat:model-one")

    async def decide(state):
        return {"answer": (await analyst.run(state["text"])).output}

    rig.build = adapting(graph_of(decide, Desk), **DESK)
    rig.replay(rig.record(1))


def test_a_fallback_after_an_invalid_answer_replays(rig):
    first, second = (ChatOpenAI(model=name).with_structured_output(Decision) for name in "ab")
    chain = first.with_fallbacks([second], exceptions_to_handle=(ValidationError,))
    rig.server.script = lambda asked: "Buy!" if asked.model == "a" else rig.answer(1)
    rig.build = adapting(
        graph_of(lambda state: {"answer": chain.invoke(state["text"])}, Desk), **DESK
    )
    rig.replay(rig.record())
    rig.expect_rows(4)


def test_a_fallback_does_not_hide_a_providers_failure(rig):
    chain = ChatOpenAI(model="a").with_fallbacks([ChatOpenAI(model="b")])
    rig.server.script = lambda asked: Turn(status=404) if asked.model == "a" else rig.answer(1)
    rig.build = adapting(graph_of(lambda state: {"messages": [chain.invoke("Decide.")]}))
    card = rig.play(rig.agent(mode="record"))
    assert not card.graded
    rig.replay(card)


def test_the_functional_api_runs(rig):
    @task
    def ask(text):
        return model().invoke(text).text

    @entrypoint()
    def decide(text):
        return ask(text).result()

    rig.build = adapting(decide, input_builder=lambda payload, text: text)
    rig.replay(rig.record(1))
