"""One small reader for each framework's way of writing messages.

Frameworks mix dialects: a LangChain message may hold Anthropic's, Bedrock's or Gemini's parts. So a
dialect offers up to two functions, each of which returns None for a shape that is not its own:

- `unwrap(item)` rewrites one of its messages as a chat message, leaving its parts as they are.
- `read_part(part, role)` turns one of its parts into pieces of messages, and removes from `part` the
  fields that it understood.

`reading` lists the readers, and keeps whatever they leave.
"""
