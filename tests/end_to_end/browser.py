"""Opens pages in Chromium."""

import html
import json
import re
from pathlib import Path

from command import execute, find_program

PROBE = """<script>
const find = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const click = (element) => element.dispatchEvent(new MouseEvent("click", {bubbles: true}));
(async () => { %s })().catch(String).then((answer) => {
  document.body.append(Object.assign(document.createElement("pre"), {id: "answer"}));
  document.getElementById("answer").textContent = JSON.stringify(answer);
});
</script></body>"""


def ask_page(page, script):
    """What the body of an async function returns in the page. The page must log no error."""
    chromium = find_program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    probed = Path(page).with_name("probed.html").resolve()
    probed.write_text(Path(page).read_text().replace("</body>", PROBE % script))
    options = (
        "--headless --no-sandbox --disable-gpu --disable-background-networking --enable-logging=stderr "
        "--window-size=1280,900 --virtual-time-budget=5000 --user-data-dir=profile --dump-dom"
    )
    result = execute(chromium, *options.split(), probed.as_uri(), timeout=120)
    assert "CONSOLE" not in result.stderr, result.stderr
    return json.loads(html.unescape(re.search(r'<pre id="answer">(.*)</pre>', result.stdout)[1]))
