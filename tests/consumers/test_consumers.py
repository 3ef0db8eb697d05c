"""Has programs that are not ours read what `gov` writes.

    pip install -r tests/consumers/requirements.txt
    GOV=target/debug/gov python3 -m unittest discover -s tests/consumers

`actionlint`, `chromium` and `openssl` are taken from PATH. Without one, its tests are skipped, or
fail if CI is set.
"""

import base64
import json
import os
import random
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import browser
import duckdb
import jsonschema
import junitparser
import ledgers
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

PROJECT = Path(__file__).resolve().parents[2]
GOV = Path(os.environ.get("GOV", PROJECT / "target/debug/gov")).resolve()


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.all = ledgers.team(self.folder / "ledgers", 12)
        self.story = ledgers.story(self.all)
        self.hostile = ledgers.hostile(self.all)

    def gov(self, *args, status=0, **variables):
        ran = subprocess.run(
            [GOV, *args],
            cwd=self.folder,
            env={"HOME": str(self.folder), **variables},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        self.assertEqual(ran.returncode, status, ran.stderr)
        return ran.stdout

    def program(self, name):
        path = shutil.which(name)
        if not path:
            (self.fail if os.environ.get("CI") else self.skipTest)(f"no {name} on PATH")
        return path


class Gate(Case):
    def test_junitparser_tells_passes_failures_and_errors_apart(self):
        healthy = ledgers.Ledger(random.Random(5)).save(self.folder)
        torn = self.folder / "torn.jsonl"
        torn.write_text(ledgers.Ledger(random.Random(6)).lines[0])
        paths = [healthy, self.hostile, torn]
        xml = self.gov("check", *paths, "--format", "junit", status=2)
        [suite] = junitparser.JUnitXml.fromstring(xml.encode())
        self.assertEqual((suite.tests, suite.failures, suite.errors), (3, 1, 1))
        [failure] = [
            result
            for case in suite
            for result in case.result
            if isinstance(result, junitparser.Failure)
        ]
        self.assertIn('</script><img src=x onerror="document.title=1">', failure.text)

    def test_actionlint_accepts_the_workflows(self):
        workflows = list(PROJECT.glob("examples/ci/github*.yml"))
        workflows += PROJECT.glob(".github/workflows/*.yml")
        self.assertEqual(len(workflows), 5)
        subprocess.run([self.program("actionlint"), *workflows], check=True)

    def test_gitlabs_schema_accepts_the_pipeline(self):
        check = ["-m", "check_jsonschema", "-q", "--builtin-schema", "vendor.gitlab-ci"]
        # The checker takes one document at a time.
        for document in (PROJECT / "examples/ci/gitlab.yml").read_text().split("\n---\n"):
            command = [sys.executable, *check, "--default-filetype", "yaml", "-"]
            subprocess.run(command, input=document, text=True, check=True)


class Schemas(Case):
    def test_each_output_fits_its_published_schema_and_a_broken_one_does_not(self):
        self.gov("run", "--", "gov", "step", "plan")
        outputs = [
            ("stats", self.gov("stats", "--json")),
            ("stats", self.gov("stats", self.story, "--json", "--by", "turn")),
            ("stats", self.gov("stats", self.all, "--json", "--by", "model")),
            ("status", self.gov("status", "--json")),
            ("check", self.gov("check", self.all, "--json", status=1)),
            *[("step", row) for row in self.gov("export", self.story).splitlines()],
        ]
        for name, output in outputs:
            schema = json.loads((PROJECT / f"docs/schema/{name}.json").read_text())
            validator = jsonschema.Draft202012Validator(schema)
            validator.validate(json.loads(output))
            self.assertFalse(validator.is_valid(json.loads(output) | {"schema": None}))


class Rows(Case):
    def query(self, sql):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET file_search_path = ?", [str(self.folder)])
            return database.execute(sql).fetchall()

    def test_the_queries_in_the_docs_give_the_totals_of_stats(self):
        docs = (PROJECT / "docs/reference/export.md").read_text()
        by_activity, whole, sessions = re.findall(r"```sql\n(.*?)```", docs, re.DOTALL)
        totals = json.loads(self.gov("stats", self.all, "--json"))["totals"]
        steps, tokens = totals["steps"], totals["tokens_by_activity"]
        allowed = {
            "planning": steps["plan"] + steps["progress"],
            "gathering": steps["read"],
            "execution": steps["write"] + steps["run"],
        }
        table = self.gov("stats", self.all, "--csv")
        (self.folder / "sessions.csv").write_text(table, encoding="utf-8")
        for form in ["jsonl", "csv"]:
            self.gov("export", self.all, "--format", form, "-o", f"steps.{form}")
            rows = self.query(by_activity.replace(".jsonl", f".{form}"))
            self.assertEqual(
                {row[0]: (row[1], round(row[4], 3), row[5]) for row in rows},
                {
                    name: (count, totals["seconds"][name], tokens[name]["total"])
                    for name, count in allowed.items()
                },
            )
            self.assertEqual(sum(row[2] for row in rows), steps["refused"])
            self.assertEqual(sum(row[3] for row in rows), totals["loops"])
            for sql in [whole.replace(".jsonl", f".{form}"), sessions]:
                [(seconds, spent, cost)] = self.query(sql)
                self.assertAlmostEqual(seconds, totals["seconds"]["wall"])
                self.assertEqual(spent, totals["tokens"]["total"])
                self.assertAlmostEqual(cost, totals["cost_usd"])


class Traces(Case):
    def serve(self, tls=None):
        """Starts a receiver on loopback. Returns its port, and the list of what it receives."""
        received = []

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                received.append(otlp.ExportTraceServiceRequest.FromString(body))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Receiver))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return server.server_port, received

    def test_a_receiver_behind_tls_gets_traces_only_if_it_is_trusted(self):
        request = """req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false"""
        openssl = [self.program("openssl"), *request.split()]
        subprocess.run(openssl, cwd=self.folder, capture_output=True, check=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.folder / "cert.pem", self.folder / "key.pem")
        port, received = self.serve(tls)
        export = ["export", self.story, "--endpoint", f"https://127.0.0.1:{port}"]
        self.gov(*export, status=1)
        self.assertEqual(received, [])
        self.gov(*export, OTEL_EXPORTER_OTLP_CERTIFICATE="cert.pem")
        self.assertEqual(len(received), 1)

    def test_the_official_messages_read_both_encodings_as_the_same_trace(self):
        def with_base64_ids(span):
            for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
            return span

        port, received = self.serve()
        self.gov("export", self.all, "--endpoint", f"http://127.0.0.1:{port}")
        written = [
            json_format.ParseDict(
                json.loads(line, object_hook=with_base64_ids),
                otlp.ExportTraceServiceRequest(),
            )
            for line in self.gov("export", self.all, "--format", "otlp").splitlines()
        ]
        self.assertEqual(len(received), 14)
        self.assertCountEqual(received, written)


class Page(Case):
    def setUp(self):
        super().setUp()
        self.program("chromium")
        self.browser = self.enterContext(browser.chromium())

    def open(self, which, width=1200, **options):
        """Opens a report. `self.events` then has its requests, errors and messages."""
        self.gov("report", which, "-o", "report.html")
        url = (self.folder / "report.html").as_uri()
        size = {"width": width, "height": 800}
        page = self.browser.new_page(viewport=size, **options)
        self.events = []
        page.on("request", lambda it: it.url == url or self.events.append(it))
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda it: self.events.append(it))
        page.goto(url)
        return page

    def test_it_opens_with_no_error_or_request_and_fits_a_phone(self):
        for which in [self.story, self.hostile, self.all]:
            page = self.open(which, width=375, color_scheme="dark")
            self.assertEqual(page.evaluate("document.body.scrollWidth"), 375)
            self.assertEqual(self.events, [])

    def test_steps_are_paged_and_searched_and_their_text_stays_text(self):
        page = self.open(self.hostile)
        rows = page.locator(".long tbody tr")
        self.assertEqual(rows.count(), 100)
        as_written = page.locator(".long tbody").inner_html()
        page.get_by_label("Next page").click()
        self.assertEqual(page.locator("output").inner_text(), "101–123 of 123")
        page.get_by_label("Previous page").click()
        self.assertEqual(page.locator(".long tbody").inner_html(), as_written)
        page.get_by_label("Search").fill('todowrite =hyperlink("x") </script><img')
        self.assertEqual(rows.count(), 3)
        page.get_by_label("Filter").select_option("flagged")
        self.assertIn('</script><img src=x onerror="', rows.inner_text())
        self.assertEqual((page.locator("img").count(), self.events), (0, []))

    def test_a_click_on_a_header_sorts_by_value_and_a_second_reverses(self):
        page = self.open(ledgers.team(self.folder / "many", 120))
        for table in [page.locator(".long table"), page.locator("table").first]:
            for descending in [True, False]:
                table.locator("th", has_text="Cost").click()
                cells = table.locator("td:last-child").all_inner_texts()
                costs = [float(it.strip("<$+").replace(",", "")) for it in cells if it != "-"]
                self.assertGreater(len(set(costs)), 1)
                self.assertEqual(costs, sorted(costs, reverse=descending))
        self.assertEqual(self.events, [])

    def test_it_reads_without_scripts(self):
        page = self.open(self.story, java_script_enabled=False)
        self.assertEqual(page.locator(".long tbody tr").count(), 27)
        self.assertTrue(page.locator(".loop").is_visible())
