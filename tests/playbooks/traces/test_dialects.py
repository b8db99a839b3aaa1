from pathlib import Path

import pytest

from playbooks.traces.messages import looks_like_error, normalise_messages, normalise_tools
from tests.fixtures.traces import FAULTS, outline, read_file

DUMPS = sorted((Path(__file__).parent / "dumps").glob("*.json"))
BASE64 = "iVBORw0KGgo" * 40
ORDER_41 = [
    "user: Where is order 41?",
    'calls get_order {"id": 41}',
    "get_order gave: ships Monday",
    "assistant: Order 41 ships on Monday.",
]
FILES = {
    "run-langchain-messages-to-dict.json": ORDER_41,
    "run-pydantic-ai-all-messages.json": ORDER_41,
    "run-bedrock-converse.json": [
        "system: You are a shop assistant.",
        "user: Where are orders 41 and 42?\n\n[image]",
        'calls get_order {"id": 41}',
        'calls get_order {"id": 42}',
        'get_order gave: {"ships": "Monday"}',
        "get_order failed: No such order",
        ORDER_41[3],
    ],
    "run-vercel-ui-messages.json": [
        ORDER_41[0],
        'calls getOrder {"id": 41}',
        'calls readFile {"path": "terms.txt"}',
        'getOrder gave: {"ships": "Monday"}',
        "readFile failed: No such file",
        ORDER_41[3],
    ],
    "run-responses-builtin-tools.json": [
        "user: Total the invoices.",
        'calls file_search {"queries": ["invoice totals"]}',
        'calls code_interpreter {"code": "print(17+25)"}',
        "code_interpreter gave: 42",
        'calls apply_patch {"operation": {"type": "update_file", "path": "total.txt", "diff": "-0\\n+42"}}',
        "apply_patch failed: Patch does not apply",
        "assistant: 42",
    ],
    "run-gemini-model-dump-code-execution.json": [
        "user: Add 17 and 25.",
        'calls code_execution {"language": "PYTHON", "code": "print(17+25)"}',
        "code_execution failed: Timed out",
        "assistant: It is 42.",
    ],
    "langfuse-js-tool-name-as-role.json": ORDER_41,
    "langfuse-pydantic-running-tool.json": [*ORDER_41[:2], "get_order gave: Monday", ORDER_41[3]],
    "langfuse-vercel-tool-call-output.json": [
        ORDER_41[0],
        'calls getOrder {"id":41}',
        'getOrder gave: {"ships": "Monday"}',
    ],
}


def user(*parts):
    return {"role": "user", "content": list(parts)}


def assistant(*parts):
    return {"role": "assistant", "content": list(parts)}


CASES = {
    "a built-in tool among a chat message's calls": (
        [{"role": "assistant", "tool_calls": [{"type": "web_search_call", "action": {"query": "mug"}}]}],
        ['calls web_search {"query": "mug"}'],
    ),
    "a refusal and a spoken answer": (
        [
            {"role": "assistant", "content": None, "refusal": "I cannot."},
            {"role": "assistant", "audio": {"id": "a", "data": BASE64, "transcript": "Hello."}},
        ],
        ["assistant: I cannot.", "assistant: [audio]\n\nHello."],
    ),
    "a tool that Anthropic ran": (
        [
            assistant(
                {"type": "redacted_thinking", "data": "opaque"},
                {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}},
                {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"error_code": "too_long"}},
                {"type": "server_tool_use", "id": "t", "name": "web_search", "input": {}},
                {"type": "web_search_tool_result", "tool_use_id": "t", "content": [{"page": BASE64}]},
            )
        ],
        [
            "calls web_fetch {}",
            'web_fetch failed: {"error_code": "too_long"}',
            "calls web_search {}",
            'web_search gave: [{"page": "[base64]"}]',
        ],
    ),
    "a result of an image and an unknown block": (
        [{"role": "tool", "name": "look", "content": [{"type": "image", "data": BASE64}, {"link": "a.txt"}]}],
        ['look gave: [image]\n\n{"link": "a.txt"}'],
    ),
    "the Responses API's shell, images, screenshots and approvals": (
        [
            {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
            {"type": "shell_call_output", "call_id": "s", "output": [{"outcome": {"exit_code": 2}}]},
            {"type": "image_generation_call", "id": "i", "result": BASE64, "revised_prompt": "A mug"},
            {"type": "computer_call", "call_id": "c", "action": {"type": "wait"}},
            {
                "type": "computer_call_output",
                "call_id": "c",
                "output": {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{BASE64}"},
            },
            {
                "type": "mcp_approval_request",
                "id": "m",
                "name": "pay",
                "arguments": "{}",
                "server_label": "x",
            },
            {"type": "mcp_approval_response", "approval_request_id": "m", "approve": False, "reason": "Dear"},
            {"type": "item_reference", "id": "msg_1"},
        ],
        [
            'calls shell {"commands": ["ls"]}',
            'shell failed: [{"outcome": {"exit_code": 2}}]',
            'calls image_generation {"revised_prompt": "A mug"}',
            "image_generation gave: [image]",
            'calls computer {"type": "wait"}',
            "computer gave: [screenshot]",
            "calls pay {}",
            "pay failed: Denied.\n\nDear",
            "gap: An item is given only by its id at the provider.",
        ],
    ),
    "Bedrock's reasoning, guards and documents": (
        [
            user(
                {"guardContent": {"text": {"text": "Read it."}}},
                {"cachePoint": {"type": "default"}},
                {"document": {"name": "terms", "source": {"bytes": BASE64}}},
            ),
            assistant(
                {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "x"}}},
                {"citationsContent": {"content": [{"text": "It is fair."}], "citations": []}},
            ),
        ],
        ["user: Read it.\n\n[document]", "thinks: Hm", "assistant: It is fair."],
    ),
    "LangChain's pairs, and a call that it could not parse": (
        [
            ["human", "Find 7"],
            {
                "type": "ai",
                "content": "",
                "invalid_tool_calls": [{"name": "find", "args": '{"n": ', "id": "c"}],
            },
        ],
        ["user: Find 7", 'calls find {"n": '],
    ),
    "pydantic-ai's complaint about an answer": (
        [{"kind": "request", "parts": [{"part_kind": "retry-prompt", "content": "Answer in JSON."}]}],
        ["system: Answer in JSON."],
    ),
    "version 4 of Vercel's SDK": (
        [
            {
                "role": "assistant",
                "content": "Found.",
                "parts": [
                    {
                        "type": "tool-invocation",
                        "toolInvocation": {
                            "state": "result",
                            "toolCallId": "c",
                            "toolName": "find",
                            "result": 7,
                        },
                    },
                    {"type": "text", "text": "Found."},
                ],
            }
        ],
        ["calls find {}", "find gave: 7", "assistant: Found."],
    ),
    "a call that Vercel's user denied": (
        [
            {
                "role": "assistant",
                "parts": [
                    {
                        "type": "tool-payOut",
                        "toolCallId": "c",
                        "state": "output-denied",
                        "approval": {"approved": False, "reason": "Dear"},
                    }
                ],
            }
        ],
        ["calls payOut {}", "payOut failed: Denied.\n\nDear"],
    ),
    "GenAI's server tools and blobs": (
        [
            {
                "role": "assistant",
                "parts": [
                    {"type": "server_tool_call", "id": "s", "name": "web", "server_tool_call": {"q": "mug"}},
                    {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": "None"},
                    {"type": "blob", "modality": "image", "content": BASE64},
                ],
            }
        ],
        ['calls web {"q": "mug"}', "web gave: None", "assistant: [image]"],
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_was_once_misread(name):
    assert outline(read_file(FAULTS / name).messages) == FILES[name]


@pytest.mark.parametrize("name", CASES)
def test_a_dialects_rarer_parts(name):
    given, expected = CASES[name]
    assert outline(normalise_messages(given)) == expected


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_every_librarys_own_dump_is_the_same_conversation(path):
    messages = [message for message in read_file(path).messages if message["role"] != "system"]
    asked, *rest, refused, answer = outline(messages)
    assert asked in (f"user: Where are orders 41 and 42?\n\n[{kind}]" for kind in ("image", "file"))
    assert rest == ["thinks: Look both up.", *FILES["run-bedrock-converse.json"][2:5]]
    assert "No such order" in refused and looks_like_error(messages[3])
    assert answer == ORDER_41[3] and len(messages) == 5


def test_bedrocks_and_geminis_tool_definitions_are_unwrapped():
    schema = {"type": "object"}
    tools = [
        {"toolSpec": {"name": "a", "inputSchema": {"json": schema}}},
        {"cachePoint": {"type": "default"}},
        {"functionDeclarations": [{"name": "b", "parametersJsonSchema": schema}]},
    ]
    assert [(tool["name"], tool["parameters"]) for tool in normalise_tools(tools)] == [
        ("a", schema),
        ("b", schema),
    ]
