"""`python -m fitline.api.openapi` prints the OpenAPI document."""

import json

from fitline.api.app import framework

if __name__ == "__main__":
    print(json.dumps(framework().openapi(), indent=2, ensure_ascii=False))
