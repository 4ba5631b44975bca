"""Pointing, clicking and dragging in the viewer, in its panels' own units."""

PANEL = "name => [...Bokeh.index.all_views()].find(view => view.frame && view.model.name == name)"
PLACE = f"""([name, x]) => {{
  const view = ({PANEL})(name), box = view.el.getBoundingClientRect();
  return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.bbox.vcenter];
}}"""
# From the last press or release until the frame after the code below the panels has changed.
STOPWATCH = """() => {
  let start;
  window.viewerSeconds = 0;
  for (const kind of ["pointerup", "change"])
    document.addEventListener(kind, () => start = performance.now(), {once: true, capture: true});
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() =>
      window.viewerSeconds = (performance.now() - start) / 1000));
  }).observe(document.querySelector(".workbench-code"), {childList: true, subtree: true});
}"""


class Viewer:
    """The one viewer on a page. Each action returns the seconds until it was drawn."""

    def __init__(self, page):
        self.page = page
        page.set_viewport_size({"width": 1400, "height": 1900})
        page.wait_for_function(f"window.Bokeh && ({PANEL})('envelope')?.frame.bbox.width > 0")
        page.locator(".workbench-viewer").evaluate("box => box.scrollIntoView()")
        page.wait_for_timeout(500)

    def read(self, name, what):
        """Return something of a panel's Bokeh model, such as `title.text`."""
        return self.page.evaluate(f"name => ({PANEL})(name).model.{what}", name)

    def code(self):
        return self.page.locator(".workbench-code").inner_text()

    def point(self, name, x):
        self.page.mouse.move(*self.page.evaluate(PLACE, [name, x]), steps=3)

    def click(self, name, x):
        self.page.wait_for_timeout(400)  # or two clicks are a double one
        return self._timed(lambda: self.page.mouse.click(*self.page.evaluate(PLACE, [name, x])))

    def drag(self, name, start, end):
        self.point(name, start)
        self.page.mouse.down()
        self.point(name, end)
        return self._timed(self.page.mouse.up)

    def press(self, label):
        return self._timed(self.page.get_by_role("button", name=label, exact=True).click)

    def choose(self, label, value):
        control = self.page.locator(".workbench-viewer").get_by_label(label, exact=True)
        if isinstance(value, str):
            return self._timed(lambda: control.select_option(label=value))
        control.fill(str(value))
        return self._timed(lambda: control.press("Enter"))

    def _timed(self, action):
        self.page.evaluate(STOPWATCH)
        action()
        return self.page.wait_for_function("window.viewerSeconds", timeout=60_000).json_value()
