from tests.support.labeling import draw, task_of

TYPED = "DB 10.2.3.4 is down"


def test_a_form_shows_what_will_go_before_it_is_saved_and_the_command_says_what_went(casemill):
    first, second, third, fourth = (
        task_of(casemill, each)["task_id"] for each in draw(casemill, list("abcd"))
    )
    browser = casemill.client()
    browser.cookies.set("casemill_session", casemill.token_for("sre", "curator"))
    browser.headers["Sec-Fetch-Site"] = "same-origin"

    def reject(task, reason):
        headers = {"Referer": f"{casemill.url}/labeling/tasks/{task}"}
        return browser.post(f"/labeling/tasks/{task}/rejection", data={"reason": reason}, headers=headers)

    assert reject(first, "The database is down").status_code == 303

    asked = reject(second, TYPED)
    assert asked.status_code == 409
    assert "“10.2.3.4” (IP address)" in asked.text
    assert f'value="{TYPED}"' in asked.text
    assert task_of(casemill, second)["state"] == "created"
    assert casemill.store.scalar("SELECT count() FROM audit WHERE action = 'task.reject'") == 1
    # Having seen one loss agrees to no other, and to none in another form.
    assert reject(third, TYPED).status_code == 409
    assert "mia@example.org" in reject(second, f"{TYPED}, says mia@example.org").text
    assert [reject(second, TYPED).status_code for _ in "12"] == [409, 303]

    printed = casemill.cli("tasks", "reject", fourth, "--reason", f"数据库 {TYPED}")
    assert (printed.code, printed.err) == (
        0,
        "Redaction put placeholders in the place of “10.2.3.4” (IP address).\n",
    )
    sheet = casemill.settings.data_dir.parent / "labels.csv"
    sheet.write_text(
        f"sample_id,label,annotator,note\n{task_of(casemill, third)['sample_id']},pass,ada,{TYPED}\n"
    )
    printed = casemill.cli("labels", "import", sheet)
    assert "values of the type IP_ADDRESS" in printed.err
    assert "10.2.3.4" not in printed.err + printed.out + casemill.everything_stored()
