"""JSON Schema for each contract, and an AsyncAPI document for the topics."""

import importlib
import inspect
import json
import pkgutil
from datetime import timedelta
from importlib.metadata import version

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

import casemill_contracts
from casemill_contracts.topics import TOPICS

DOCUMENTS = {"NativeRequest", "NativeFeedback", "Expectation", "Policy"}
"""What people write by hand or send to the API, besides the events."""


def _documents():
    for module in pkgutil.walk_packages(casemill_contracts.__path__, "casemill_contracts."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if name in DOCUMENTS and issubclass(value, BaseModel):
                yield value


def _file(model):
    return f"{to_snake(model.__name__)}.json"


def _message(topic, event):
    if topic.foreign:
        return {"summary": topic.summary, "contentType": "application/x-protobuf"}
    payload = {
        "schemaFormat": "application/schema+json;version=draft-07",
        "schema": {"$ref": f"./{_file(event)}"},
    }
    return {"summary": (inspect.getdoc(event) or topic.summary).partition("\n")[0], "payload": payload}


def _channel(topic):
    return {
        "address": topic.name,
        "description": topic.summary,
        "messages": {event.__name__: _message(topic, event) for event in topic.events},
        "bindings": {
            "kafka": {"topicConfiguration": {"retention.ms": topic.retention // timedelta(milliseconds=1)}}
        },
    }


def asyncapi():
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Casemill", "version": version("casemill")},
        "defaultContentType": "application/json",
        "channels": {topic.name: _channel(topic) for topic in TOPICS},
        "operations": {
            f"{service}.{action}.{topic.name}": {
                "action": action,
                "channel": {"$ref": f"#/channels/{topic.name}"},
            }
            for topic in TOPICS
            for action, services in (
                ("send", () if topic.foreign else topic.producers),
                ("receive", topic.consumers),
            )
            for service in services
        },
    }


def schemas():
    events = [event for topic in TOPICS if not topic.foreign for event in topic.events]
    documents = {_file(model): model.model_json_schema() for model in (*events, *_documents())}
    documents["asyncapi.json"] = asyncapi()
    return {name: json.dumps(body, indent=2, ensure_ascii=False) + "\n" for name, body in documents.items()}
