from tests.console.test_request_page import keys_of, words
from tests.support.incident import session


def test_an_invitation_neither_adds_a_second_role_nor_hides_a_misspelled_tenant(casemill):
    records = [*session("a", 1, tenant="acme"), *session("b", 1, tenant="Robert Bosch")]
    casemill.api.post("/v1/requests", records)
    casemill.settle()

    def invite(name, role, tenants):
        form = {"name": name, "role": role, "tenants": tenants}
        return casemill.http.post("/people/links", data=form, follow_redirects=True)

    assert "Did you mean acme?" in words(invite("ada", "viewer", "Acme"))
    assert invite("ada", "viewer", "Acme").status_code == 200
    refused = invite("ada", "curator", "Acme")
    assert (refused.status_code, "already has the role viewer" in refused.text) == (409, True)
    assert "No request has the tenant" not in words(invite("bo", "curator", "acme\nRobert Bosch"))

    token = casemill.api.post("/v1/tokens", {"name": "cy", "role": "curator", "tenants": ["Robert Bosch"]})
    own = {"Authorization": f"Bearer {token['token']}"}
    for path in ("/requests?since=all", f"/requests/{keys_of(casemill)['b-1']}"):
        assert words(casemill.http.get(path, headers=own)).count("Robert Bosch") > 1
