// Node's own HTTP/2 server, which is nghttp2, on loopback: node http2_server.js SETTINGS_AS_JSON
// It prints its port, and then a line of JSON for each request whose body has arrived.
const crypto = require('crypto');
const fs = require('fs');
const http2 = require('http2');

const server = http2.createServer({ settings: JSON.parse(process.argv[2]) });
let sessions = 0;
server.on('session', (session) => Object.assign(session, { number: sessions++, open: 0 }));
server.on('stream', (stream, headers) => {
  const { session } = stream;
  const hash = crypto.createHash('sha256');
  session.open++;
  stream.on('error', () => {});
  stream.on('data', (data) => hash.update(data));
  stream.on('end', () => {
    fs.writeSync(1, `${JSON.stringify(
      { headers, sha256: hash.digest('hex'), session: session.number, open: session.open })}\n`);
    if (headers[':path'] === '/hang') return;
    setTimeout(() => {
      session.open--;
      if (stream.destroyed) return;
      stream.respond({ ':status': 200, 'set-cookie': 'id=7', padding: 'p'.repeat(30000) });
      stream.end('{"token": "t1"}');
    }, headers[':path'] === '/slow' ? 20 : 0);
  });
});
server.listen(0, '127.0.0.1', () => fs.writeSync(1, `${server.address().port}\n`));
