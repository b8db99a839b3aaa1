import { openai } from "@ai-sdk/openai";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import { reply } from "./snippet.mjs";

const [ticket, instructions, ...turns] = process.argv.slice(2);
const inputSchema = z.object({ order_id: z.string() });
const agent = new ToolLoopAgent({
  model: openai("gpt-4o"),
  instructions,
  // Otherwise a request names earlier replies by their ids, and the model's side cannot be compared.
  providerOptions: { openai: { store: false } },
  experimental_telemetry: { isEnabled: true }, // Only version 6 needs this.
  tools: {
    get_order: tool({
      description: "Look up an order.",
      inputSchema,
      execute: async ({ order_id }) => `Order ${order_id} has shipped.`,
    }),
    cancel_order: tool({
      description: "Cancel an order.",
      inputSchema,
      execute: async ({ order_id }) => {
        throw new Error(`Order ${order_id} can no longer be cancelled.`);
      },
    }),
  },
});

const messages = [];
for (const content of turns) {
  messages.push({ role: "user", content });
  const result = await reply(agent, ticket, messages);
  messages.push(...(result.responseMessages ?? result.response.messages));
}
