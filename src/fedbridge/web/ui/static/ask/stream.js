// Client for the streaming chat completions API.

import { ApiError, reportConnectionError, sendRequest } from "../shared/api.js";

const MAX_HISTORY_QUESTION_CHARACTERS = 8_000;

export async function* streamChunks(questions, signal) {
  // Truncate previous questions, so that one that was rejected as too long does not fail its follow-ups.
  const previousQuestions = questions
    .slice(0, -1)
    .map((question) => question.slice(0, MAX_HISTORY_QUESTION_CHARACTERS));
  const messages = [...previousQuestions, questions.at(-1)].map((content) => ({ role: "user", content }));
  const response = await sendRequest("POST", "v1/chat/completions", { messages, stream: true }, signal);
  for await (const data of readServerSentEvents(response.body, signal)) {
    if (data === "[DONE]") return;
    const chunk = JSON.parse(data);
    if (chunk.error) throw new ApiError(500, chunk.error.message);
    yield chunk;
  }
  throw reportConnectionError(); // The stream ended without [DONE], so the answer is incomplete.
}

async function* readServerSentEvents(body, signal) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let buffer = ""; ;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    signal.throwIfAborted();
    if (done) return;
    const events = (buffer + value).split("\n\n");
    buffer = events.pop();
    yield* events.map((event) => event.slice("data: ".length));
  }
}
