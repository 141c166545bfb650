// node vercel_app.mjs current|legacy SCENARIO
import { createOpenAI } from '@ai-sdk/openai';
import { LegacyOpenTelemetry, OpenTelemetry } from '@ai-sdk/otel';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { generateText, registerTelemetry, stepCountIs, streamText, tool } from 'ai';
import { z } from 'zod';

const [convention, scenario] = process.argv.slice(2);
const base = process.env.BASE_URL;
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'shop' }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${base}/v1/traces` }))],
});
provider.register();
registerTelemetry(convention === 'legacy' ? new LegacyOpenTelemetry() : new OpenTelemetry({ runtimeContext: true }));

const openai = createOpenAI({ baseURL: `${base}/v1`, apiKey: 'unused' });
const question = scenario === 'error' ? 'Are you overloaded?' : 'Where are A-1 and B-2?';
const image = { type: 'file', mediaType: 'image/png', data: Buffer.from('not really a picture') };
const get_order = tool({
  description: 'Look up an order.',
  inputSchema: z.object({ order_id: z.string() }),
  execute: async ({ order_id }) => {
    if (order_id !== 'A-1') throw new Error('no such order');
    return { status: 'delivered' };
  },
});
const call = {
  model: scenario === 'responses' ? openai.responses('gpt-4o-mini') : openai.chat('gpt-4o-mini'),
  instructions: 'Answer briefly.',
  messages: [{ role: 'user', content: scenario === 'image' ? [{ type: 'text', text: question }, image] : question }],
  tools: scenario === 'image' ? undefined : { get_order },
  temperature: 0.2,
  maxRetries: 0,
  stopWhen: stepCountIs(3),
  runtimeContext: { sessionId: 'session-1', userId: 'user-1' },
  telemetry: { includeRuntimeContext: { sessionId: true, userId: true } },
};
try {
  await (scenario === 'stream' ? streamText(call).consumeStream() : generateText(call));
} catch (error) {
  if (scenario !== 'error') throw error;
}
await provider.shutdown();
