"""Signing in, galleries and keys."""

from playwright.sync_api import expect

from devtools.server import ADMIN_KEY, checked


def test_a_key_that_cannot_work_is_refused_in_words(user, service):
    user.visit(service.url)
    for key, words in ((f"“{ADMIN_KEY}”", "quotation marks"), ("wrong-ключ", "unknown or revoked")):
        user.sign_in(key)
        user.sees_beside("API key", words)
    user.looks_over("sign-in")
    user.sign_in(f" {ADMIN_KEY} ")
    user.press("Sign out")
    user.page.reload()
    expect(user.field("API key")).to_be_focused()


def test_a_gallery_is_created_and_its_selector_keeps_the_focus(user, service):
    user.start(service.api, "People")
    user.press("New gallery")
    for typed, words in (("head office", "with no spaces"), ("default", "A gallery has that id already")):
        user.field("Id").fill(typed)
        user.press("Create gallery")
        user.sees_beside("Id", words)
    user.field("Id").fill("head-office")
    user.press("Create gallery")
    expect(user.gallery).to_have_value("head-office")
    user.gallery.press("ArrowUp")
    expect(user.gallery).not_to_have_value("head-office")
    user.sees("Nobody is enrolled yet")
    expect(user.gallery).to_be_focused()


def test_a_new_key_is_for_the_chosen_gallery_and_its_secret_stays(user, api, orl, connect):
    api.enroll("e1", orl[0][0], groups=["staff"])
    user.start(api, "Keys")
    user.field("Name").fill("Side door")
    user.field("Everyone").uncheck()
    user.press("Create key")
    user.sees("Choose “Everyone”, or at least one group")
    user.field("staff").check()
    user.press("Create key")
    shown = user.region("New key Side door").get_by_role("code")
    secret = shown.inner_text()
    expect(user.button("Create key")).to_be_focused()
    expect(user.rows("Keys").first).to_contain_text("Never")

    user.declines("Revoke")
    user.gallery.select_option("default")
    expect(shown).to_have_text(secret)
    user.press("Copy")
    user.sees("Copied.")
    assert user.page.evaluate("navigator.clipboard.readText()") == secret
    key = checked(connect(api, secret).get("/v1/keys/me"))
    assert (key["galleries"], key["allowed_groups"]) == ([api.gallery], ["staff"])
    user.looks_over("keys")
    user.press("Dismiss")
    expect(shown).to_have_count(0)

    user.field("Name").fill("Side door")
    user.field("Role").select_option("Auditor")
    user.press("Create key")
    expect(user.rows("Keys").filter(has_text="Side door")).to_have_count(2)
    first = user.rows("Keys").filter(has_text=key["id"])
    expect(first).not_to_contain_text("Never")
    first.get_by_role("button", name="Revoke").press("Enter")
    expect(first).to_contain_text("Revoked")
    expect(first).to_be_focused()
    assert connect(api, secret).get("/v1/keys/me").status_code == 401


def test_the_api_documentation_works_offline(user, service):
    user.visit(service.url)
    user.page.goto(f"{service.url}/docs")
    user.sees("/v1/identify")
