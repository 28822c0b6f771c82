"""Fetches and parses the inventory once. Prints the number of guests, and the seconds that this took."""

import json
import os
import ssl
import sys
import time
import urllib.request


def main(ca_file: str) -> None:
    began = time.perf_counter()
    request = urllib.request.Request(
        os.environ["PVEDECK_URL"] + "/api2/json/cluster/resources",
        headers={"Authorization": "PVEAPIToken=" + os.environ["PVEDECK_TOKEN"]},
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    with urllib.request.urlopen(request, context=context) as answer:
        rows = json.load(answer)["data"]
    took = time.perf_counter() - began
    print(sum(row["type"] in ("qemu", "lxc") for row in rows), took)


if __name__ == "__main__":
    main(sys.argv[1])
