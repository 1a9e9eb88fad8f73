"""Receives kcnrc's webhooks: checks each signature, and prints each event once.

pip install standardwebhooks
WEBHOOK_SECRET=whsec_... python webhook_receiver.py 9000
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

MOST_BYTES = 2**20
webhook = Webhook(os.environ["WEBHOOK_SECRET"])
seen: set[str] = set()  # A delivery may come twice. Keep these in your database.


class Receiver(BaseHTTPRequestHandler):
    timeout = 5

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(min(abs(int(self.headers.get("content-length", 0))), MOST_BYTES))
            event = webhook.verify(body, dict(self.headers))["data"]
        except WebhookVerificationError, ValueError:
            self.send_error(401)
            return
        if event["id"] not in seen:
            seen.add(event["id"])
            print(json.dumps({name: event[name] for name in ("time", "type", "decision", "person_id")}), flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver).serve_forever()
