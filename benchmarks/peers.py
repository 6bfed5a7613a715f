"""Other ways to build a CDS Hooks service. Run in the peers' environment: `python peers.py NAME PORT`.

Each finds the latest weight in the prefetch, works out one made-up logistic score and returns one card.
None authenticates, logs or records anything.
"""

import math
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

PATH = "/cds-services/oncology"
WEIGHT = "29463-7"


def cards(weights):
    _, kilograms = max(weights)
    risk = 1 / (1 + math.exp(3 - 0.02 * float(kilograms)))
    return {"cards": [{"summary": f"Risk {risk:.0%}", "indicator": "info", "source": {"label": "Benchmark"}}]}


def healthchain():
    """With its events and CORS off, which is its fastest."""
    from healthchain.gateway import CDSHooksService, HealthChainAPI
    from healthchain.models import CDSRequest, CDSResponse

    service = CDSHooksService(use_events=False)

    @service.hook("patient-view", id="oncology")
    def advise(request: CDSRequest) -> CDSResponse:
        entries = (entry for value in request.prefetch.values() for entry in value.get("entry", ()))
        return CDSResponse(
            **cards(
                (found["effectiveDateTime"], found["valueQuantity"]["value"])
                for found in (entry["resource"] for entry in entries)
                if found["resourceType"] == "Observation" and found["code"]["coding"][0]["code"] == WEIGHT
            )
        )

    app = HealthChainAPI(enable_cors=False, enable_events=False)
    app.register_service(service)
    return app


def usual():
    from fhir.resources.R4B.bundle import Bundle
    from fhir.resources.R4B.observation import Observation
    from fhir.resources.R4B.patient import Patient
    from pydantic import BaseModel

    class Call(BaseModel):
        hook: str
        context: dict
        prefetch: dict[str, dict]

    app = FastAPI()

    @app.post(PATH)
    async def advise(call: Call):
        Patient.model_validate(call.prefetch.pop("patient"))
        entries = (
            entry for value in call.prefetch.values() for entry in Bundle.model_validate(value).entry or ()
        )
        return cards(
            (found.effectiveDateTime, found.valueQuantity.value)
            for found in (entry.resource for entry in entries)
            if isinstance(found, Observation) and found.code.coding[0].code == WEIGHT
        )

    return app


def floor():
    from msgspec import Struct, json

    class Coding(Struct, gc=False):
        code: str = ""

    class Concept(Struct, gc=False):
        coding: tuple[Coding, ...] = ()

    class Quantity(Struct, gc=False):
        value: float

    class Resource(Struct, rename="camel", gc=False):
        resource_type: str
        code: Concept | None = None
        effective_date_time: str = ""
        value_quantity: Quantity | None = None

    class Entry(Struct, gc=False):
        resource: Resource

    class Prefetched(Struct, gc=False):
        entry: tuple[Entry, ...] = ()

    class Call(Struct):
        prefetch: dict[str, Prefetched]

    app, decode = FastAPI(), json.Decoder(Call).decode

    @app.post(PATH)
    async def advise(request: Request):
        entries = (entry for value in decode(await request.body()).prefetch.values() for entry in value.entry)
        answer = cards(
            (found.effective_date_time, found.value_quantity.value)
            for found in (entry.resource for entry in entries)
            if found.resource_type == "Observation" and found.code.coding[0].code == WEIGHT
        )
        return Response(json.encode(answer), media_type="application/json")

    return app


if __name__ == "__main__":
    name, port = sys.argv[1:]
    build = {"healthchain": healthchain, "usual": usual, "floor": floor}[name]
    uvicorn.run(build(), host="127.0.0.1", port=int(port), access_log=False, log_level="warning")
