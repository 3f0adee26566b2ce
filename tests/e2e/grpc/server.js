// Serves shop.proto on loopback: node server.js PROTOSET_TO_WRITE [plain]
// It prints its port, and then a line of JSON for each call. With `plain` it has no reflection.
const fs = require('fs');
const grpc = require('@grpc/grpc-js');
const loader = require('@grpc/proto-loader');
const { ReflectionService } = require('@grpc/reflection');

const definition = loader.loadSync(`${__dirname}/shop.proto`,
  { keepCase: true, longs: String, enums: String, bytes: String });

const varint = (n) => (n < 128 ? [n] : [n % 128 + 128, ...varint(n >> 7)]);
fs.writeFileSync(process.argv[2], Buffer.concat(definition['shop.Item'].fileDescriptorProtos
  .flatMap((file) => [Buffer.from([10, ...varint(file.length)]), file])));

const logged = (handler) => (call, done) => {
  fs.writeSync(1, `${JSON.stringify({
    request: call.request, metadata: call.metadata.getMap(), left_ms: call.getDeadline() - Date.now(),
  })}\n`);
  handler(call, done);
};

const server = new grpc.Server();
server.addService(definition['shop.Cart'], {
  Add: logged((call, done) => done(null, call.request)),
  List: logged((call) => {
    for (let i = 0; i < call.request.count; i++) call.write(call.request);
    call.end();
  }),
  Fail: logged((call, done) => done({ code: call.request.count, details: 'out of stock' })),
  Hang: logged(() => {}),
});
if (process.argv[3] !== 'plain') new ReflectionService(definition).addToServer(server);
server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(),
  (error, port) => fs.writeSync(1, `${port}\n`));
