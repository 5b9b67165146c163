// WebLLM's interface on a pretend GPU. Past its memory, only the console hears of it.
const DEVICE_MB = 4096;
const CACHE_MB = 512;
const WEIGHTS_MB = { "Llama-3-8B-q4f16_1-MLC": 3400, "Llama-3-8B-q4f32_1-MLC": 5200 };
const REPLIES = [
  "That is a good question, and the short answer is yes.",
  "Most people learn about this when they are at school.",
  "There is more to say about it than fits in one reply.",
];

export async function CreateMLCEngine(modelId) {
  const fits = WEIGHTS_MB[modelId] + CACHE_MB <= DEVICE_MB;
  if (!fits) console.warn("vkAllocateMemory failed with VK_ERROR_OUT_OF_DEVICE_MEMORY");
  const create = async ({ messages, max_tokens }) => {
    const length = messages.at(-1).content.length;
    const junk = ["_^(", "ÿ", "}>", "%%", "§", "\\<", "#~"];
    const content = fits
      ? REPLIES[length % REPLIES.length]
      : Array.from({ length: max_tokens }, (_, n) => junk[(n * n + length) % junk.length]).join("");
    return { choices: [{ message: { content }, finish_reason: fits ? "stop" : "length" }] };
  };
  return { chat: { completions: { create } } };
}
