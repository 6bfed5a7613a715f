import asyncio
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Event
from types import SimpleNamespace

import httpx
import pytest
import time_machine
from joserfc import jwt
from joserfc.jwk import RSAKey

from cds_service.server.sockets import listen, url_of
from cds_service.signin import oauth
from cds_service.site.settings import EhrSettings, SmartSettings
from cds_service.web import bodies
from tests.support.demo import running_ehr
from tests.support.hooks import admit
from tests.support.postgresql import running_postgresql
from tests.support.smart import (
    Visit,
    attribute,
    changing_json,
    failing,
    launch_url,
    opened,
    register,
    service,
    settings_for,
    signed_in,
    words,
    worker,
)

DISCOVERY = "/fhir/.well-known/smart-configuration"
READ = [
    "Condition",
    "DiagnosticReport",
    "DocumentReference",
    "Medication",
    "MedicationAdministration",
    "MedicationDispense",
    "MedicationRequest",
    "MedicationStatement",
    "Observation",
    "Patient",
    "Procedure",
    "QuestionnaireResponse",
    "ServiceRequest",
]


def later(**time):
    return time_machine.travel(datetime.now(UTC) + timedelta(**time))


def token_calls(ehr):
    return sum(target == "/auth/token" for _, target, _ in ehr.seen)


@pytest.mark.parametrize(("dropped", "read", "write"), [("v1", "rs", "c"), ("v2", "read", "write")])
def test_it_asks_for_no_more_than_it_needs_in_the_syntax_that_the_ehr_offers(ehr, url, dropped, read, write):
    ehr.auth.capabilities.remove(f"permission-{dropped}")
    visit = opened(ehr, url, "denise-carter")
    assert set(visit.asked["scope"].split()) == {
        *("launch", "openid", "fhirUser", "online_access"),
        *(f"patient/{kind}.{read}" for kind in READ),
        f"patient/Binary.{'r' if read == 'rs' else read}",
        *(f"patient/{kind}.{write}" for kind in ("QuestionnaireResponse", "RiskAssessment")),
        f"patient/RiskAssessment.{'s' if read == 'rs' else read}",
    }
    assert "Save to chart" in words(visit.first)
    assert "missing" not in words(visit.first)


@pytest.mark.parametrize(
    ("smart", "registered"),
    [
        ({}, {}),
        ({"client_secret": "s3cret +/:%"}, {"secret": "s3cret +/:%"}),
        ({"private_key_jwt": "RS384"}, {"keys": True}),
        ({"private_key_jwt": "ES384"}, {"keys": True}),
    ],
)
def test_each_kind_of_client_launches_and_refreshes(ehr, state_dir, smart, registered):
    with service(ehr, state_dir, smart) as url:
        register(ehr, url, **registered)
        visit = opened(ehr, url, "denise-carter")
        for _ in range(2):  # the second needs the rotated refresh token
            ehr.auth.revoke_access_tokens()
            assert "13% to 23%" in words(visit.open(reread=True))
    assert token_calls(ehr) == 3


def test_a_wrong_secret_is_named(ehr, url):
    register(ehr, url, secret="expected")
    assert "invalid_client" in words(signed_in(ehr, url, "denise-carter").finish())


def test_standalone_launch(ehr, url):
    visit = Visit(url).begin(f"{url}/smart/launch").sign_in(patient="robert-hayes")
    assert "launch" not in visit.asked
    assert {"launch", "launch/patient", "online_access", "offline_access"} & set(
        visit.asked["scope"].split()
    ) == {"launch/patient"}
    visit.finish()
    assert "Robert Hayes" in words(visit.open())
    ehr.auth.revoke_access_tokens()
    assert "Your session has ended" in words(visit.open(reread=True))


def test_with_two_ehrs_a_standalone_launch_asks_which_and_both_may_frame(ehr, state_dir):
    with running_ehr([]) as second:
        first = settings_for(ehr, "http://127.0.0.1", state_dir).ehr[0]
        smart = SmartSettings(client_id="app", frame_ancestors=["https://desk.example.org"])
        with service(
            ehr, state_dir, ehrs=[first, EhrSettings(id="north", fhir_base=second.fhir_base, smart=smart)]
        ) as url:
            response = Visit(url).http.get(f"{url}/smart/launch")
    assert words(response).endswith("Which EHR holds the chart? general north")
    policy = response.headers["content-security-policy"]
    assert policy.endswith(f"frame-ancestors {ehr.url} https://desk.example.org:443")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert "set-cookie" not in response.headers


def test_a_foreign_issuer_is_never_contacted(ehr, url):
    with running_ehr([]) as foreign:
        for iss in (foreign.fhir_base, ehr.fhir_base + "/other", ehr.url, ""):
            response = Visit(url).http.get(f"{url}/smart/launch", params={"iss": iss, "launch": "x"})
            assert response.status_code == 403
            assert "This EHR is not connected" in words(response)
        assert foreign.seen == ehr.seen == []
        back = signed_in(ehr, url, "denise-carter").finish(issuer=foreign.issuer)
    assert "another server" in words(back)
    assert token_calls(ehr) == 0


def test_a_forged_state_or_a_state_without_its_secret_opens_nothing_and_spoils_nothing(ehr, url):
    visit, other = signed_in(ehr, url, "denise-carter"), signed_in(ehr, url, "robert-hayes")
    for forged in ({"state": "forged"}, {"secret": ""}, {"secret": other.secret}):
        response = visit.finish(**forged)
        assert (response.status_code, visit.session) == (400, "")
        assert "This launch has expired" in words(response)
    assert token_calls(ehr) == 0
    assert visit.finish().status_code == 200
    assert visit.finish().status_code == 400  # single use


def test_a_code_from_another_launch_fails_pkce(ehr, url):
    visit, other = signed_in(ehr, url, "denise-carter"), signed_in(ehr, url, "robert-hayes")
    assert visit.finish(code=other.returned["code"]).status_code == 400


def test_launches_and_sessions_expire(ehr, url):
    waiting, visit = signed_in(ehr, url, "denise-carter"), opened(ehr, url, "denise-carter")
    with later(minutes=11):
        assert "This launch has expired" in words(waiting.finish())
        assert token_calls(ehr) == 1
        assert "13% to 23%" in words(visit.open(reread=True))  # renewed before the EHR had to refuse it
        assert token_calls(ehr) == 2
    with later(minutes=61):
        assert "Your session has ended" in words(visit.what_if(weight_kg="80"))


def test_a_denied_launch_says_what_to_do(ehr, url):
    register(ehr, url, scopes="")
    text = words(signed_in(ehr, url, "denise-carter").finish())
    assert "Access was not granted" in text and "open the app again" in text


def test_an_error_in_the_address_bar_is_not_repeated_unless_it_answers_this_browsers_launch(ehr, url):
    visit = signed_in(ehr, url, "denise-carter")
    assert "555" not in words(visit.finish(error="Call 555", error_description="Call 555", secret=""))


@pytest.mark.parametrize("spoil", ["iss", "aud", "nonce", "exp", "sub", "key", "garbage"])
def test_an_id_token_that_does_not_verify_opens_nothing(ehr, url, spoil):
    def change(tokens):
        claims = jwt.decode(tokens["id_token"], ehr.key).claims
        claims |= (
            {spoil: "other"} if spoil in ("iss", "aud", "nonce") else {"exp": 1} if spoil == "exp" else {}
        )
        claims.pop("sub" if spoil == "sub" else "", None)
        key = RSAKey.generate_key(2048) if spoil == "key" else ehr.key
        signed = jwt.encode({"alg": "RS256", "kid": ehr.key.kid}, claims, key)
        return tokens | {"id_token": "a.b.c" if spoil == "garbage" else signed}

    ehr.fault = changing_json("/auth/token", change)
    visit = signed_in(ehr, url, "denise-carter")
    assert "could not be verified" in words(visit.finish())
    assert not visit.session


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"patient": None}, "No patient was chosen"),
        ({"patient": "a&patient=b"}, "No patient was chosen"),
        ({"token_type": "DPoP"}, "cannot use"),
        ({"access_token": 5}, "could not be read"),
        ({"scope": "openid patient/Condition.rs"}, "grant read access to Patient"),
    ],
)
def test_an_unusable_token_response_says_why(ehr, url, change, says):
    ehr.fault = changing_json("/auth/token", lambda tokens: tokens | change)
    assert says in words(signed_in(ehr, url, "denise-carter").finish())


def test_vendors_spellings_are_accepted(ehr, url):
    change = {"token_type": "bearer", "expires_in": "300", "scope": "openid user/*.read user/*.write"}
    ehr.fault = changing_json("/auth/token", lambda tokens: tokens | change)
    assert "Save to chart" in words(opened(ehr, url, "denise-carter").first)
    relative = {"token_endpoint": "../auth/token", "authorization_endpoint": "/auth/authorize"}
    ehr.fault = changing_json(DISCOVERY, lambda found: found | relative)
    assert "13% to 23%" in words(opened(ehr, url, "denise-carter").first)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        (failing(503), "The EHR is not answering"),
        (failing(404), "does not publish a SMART configuration"),
        (
            changing_json(DISCOVERY, lambda it: it | {"authorization_endpoint": "javascript:void(0)"}),
            "not https",
        ),
    ],
)
def test_failed_discovery_gives_a_page(ehr, url, fault, says):
    ehr.fault = fault
    response = Visit(url).http.get(launch_url(ehr, url, "denise-carter"))
    assert response.status_code == 502
    assert says in words(response)


def test_an_outage_at_the_token_endpoint_gives_a_page(ehr, url):
    ehr.fault = failing(503, path="/auth/token")
    assert "The EHR is not answering" in words(signed_in(ehr, url, "denise-carter").finish())


def test_the_store_holds_nothing_readable_and_no_url_holds_a_handle(ehr, url, state_dir):
    visit = opened(ehr, url, "denise-carter")
    token = ehr.seen[-1][2]["authorization"].removeprefix("Bearer ")
    with closing(sqlite3.connect(state_dir / "store.sqlite")) as store:
        held = repr(store.execute("SELECT * FROM app_state").fetchall())
    assert len(held) > 5000
    for private in (token, visit.session, visit.secret, "Carter", "denise-carter"):
        assert private not in held
    assert token not in visit.first.text
    addresses = visit.authorize + repr(visit.returned) + repr([target for _, target, _ in ehr.seen])
    assert visit.secret not in addresses and visit.session not in addresses


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, need):
    if request.param == "sqlite":
        yield None
    else:
        with running_postgresql(need) as server:
            yield server.new_database()


def test_two_workers_share_a_launch_one_refresh_and_one_write(ehr, state_dir, database_url):
    with listen() as one, listen() as two:
        settings = settings_for(ehr, url_of(one), state_dir, database_url=database_url)
        with worker(settings, one) as first, worker(settings, two) as second:
            register(ehr, first)
            visit, twin = signed_in(ehr, first, "hannah-lindqvist"), Visit(first)
            visit.url = second
            visit.finish()
            twin.session = visit.session
            twin.page = attribute(visit.open(), "data-page")
            ehr.auth.revoke_access_tokens()
            with ThreadPoolExecutor() as pool:
                pages = list(pool.map(lambda each: each.open(reread=True), (visit, twin)))
                saves = list(pool.map(lambda each: each.post("risk-assessment"), (visit, twin)))
    assert all("Measure the left arm" in words(page) for page in pages)
    assert [each.status_code for each in saves] == [200, 200]
    assert token_calls(ehr) == 2
    assert [target for method, target, _ in ehr.seen if method == "POST"].count("/fhir/RiskAssessment") == 1


def test_launches_past_the_limit_reach_neither_the_ehr_nor_the_store(ehr, tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("cds_service.web.service.time", clock)
    with service(ehr, tmp_path, limits={"launches_per_minute": 3}) as url:
        register(ehr, url)
        visit = opened(ehr, url, "denise-carter")
        answers = [visit.http.get(f"{url}/smart/launch") for _ in range(4)]
        assert [each.status_code for each in answers] == [200, 200, 429, 429]
        assert "The app is busy" in words(answers[-1])
        assert sum(target == DISCOVERY for _, target, _ in ehr.seen) == 3
        with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
            # A session, its chart and two pending launches.
            assert store.execute("SELECT count(*) FROM app_state").fetchone() == (4,)
        assert visit.open().is_success
        clock.monotonic = lambda: 60
        assert visit.http.get(f"{url}/smart/launch").status_code == 200


def test_launches_that_hang_take_no_connection_from_the_hooks(ehr, tmp_path, monkeypatch):
    monkeypatch.setattr("cds_service.ehr.pool._CALLS_AT_ONCE", 1)
    asked, released = Event(), Event()

    async def hanging(request, call_next):
        if request.url.path == DISCOVERY:
            asked.set()
            await asyncio.to_thread(released.wait, 30)
        return await call_next(request)

    ehr.fault = hanging
    with service(ehr, tmp_path) as url, ThreadPoolExecutor() as pool:
        pool.submit(Visit(url).http.get, f"{url}/smart/launch")
        try:
            assert asked.wait(30)
            assert ehr.hooks(url).call("oncology", "patient-view", "robert-hayes").status_code == 200
        finally:
            released.set()


def test_a_sign_in_call_has_a_deadline(ehr, url, monkeypatch):
    monkeypatch.setattr(oauth, "CALL_SECONDS", 0)
    assert "The EHR is not answering" in words(Visit(url).http.get(f"{url}/smart/launch"))


def test_a_body_that_never_arrives_is_given_up(url, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30) as connection:
        connection.sendall(b"POST /smart/session HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_patient_id_that_gets_a_card_also_opens_the_app(ehr, url):
    assert opened(ehr, url, admit(ehr, patient="east:12~3")).page.startswith("lymphedema-preop")
