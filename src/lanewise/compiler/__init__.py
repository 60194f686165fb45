"""The compiler as the runtime sees it: a request goes in, and an artefact comes out."""
