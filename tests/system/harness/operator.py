"""An operator who speaks docs/admin-protocol.md, sharing nothing with `keelmq admin`."""

import itertools
import json
import time

REQUEST = "$SYS/admin/request"
RESULT = "$SYS/admin/result"
RETRY_S = 0.1


class Operator:
    def __init__(self, broker, identity="operator", **fields):
        self.client = broker.connect(identity, **fields)
        self.attachment = b""  # of the last result
        self._ids = itertools.count(1)

    def result(self):
        message = self.client.message()
        assert message.topic == RESULT
        document, _, self.attachment = message.payload.partition(b"\n")
        return json.loads(document)

    def ask(self, line, signature=b"", attachment=b""):
        """The whole result, whether it succeeded or not. A request that came too soon is sent again."""
        while True:
            request_id = str(next(self._ids))
            self.client.publish(REQUEST, b"\n".join([f"{request_id} {line}".encode(), signature, attachment]), qos=0)
            result = self.result()
            assert result["id"] == request_id
            if result.get("error") != "rate_limited":
                return result
            time.sleep(RETRY_S)

    def run(self, line, **parts):
        result = self.ask(line, **parts)
        assert result["ok"], result
        return result["result"]

    def rows(self, line, key=None):
        """All pages of a list."""
        page = self.run(line)
        key = key or line.split()[0]
        rows = page[key]
        while page["next"] is not None:
            page = self.run(f"{line} --after {page['next']}")
            rows += page[key]
        return rows
