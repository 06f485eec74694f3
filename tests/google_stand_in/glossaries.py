"""The part of the estate that holds glossaries and entry links."""

import uuid

SYSTEM = "dataplex-types"


class Glossaries:
    def __init__(self):
        self.glossaries = {}  # glossaries, categories and terms, by name
        self.links = {}
        self.unreadable = set()  # entries whose names are redacted in links
        self.lists_term_entries = True
        self.links_across_locations = False

    def add_node(self, name, **fields):
        self.add_project(name.split("/")[1])
        stamps = {"name": name, "uid": str(uuid.uuid4()), "createTime": self.now()}
        self.glossaries[name] = {"displayName": name.rpartition("/")[2]} | fields | stamps
        if "/terms/" in name:
            self.add_entry(self.term_entry(name), f"{SYSTEM}.global.glossary-term")
        self.change_node(name)
        return name

    def add_glossary(self, glossary_id, *, project="acme", location="global", **fields):
        return self.add_node(f"projects/{project}/locations/{location}/glossaries/{glossary_id}", **fields)

    def add_category(self, parent, title, **fields):
        return self._add_inside(parent, "categories", title, fields)

    def add_term(self, parent, title, description="", **fields):
        return self._add_inside(parent, "terms", title, fields | {"description": description})

    def _add_inside(self, parent, collection, title, fields):
        resource_id = fields.pop("id", title.lower().replace(" ", "-"))
        name = f"{parent.partition('/categories/')[0]}/{collection}/{resource_id}"
        return self.add_node(name, parent=parent, displayName=title, **fields)

    def change_node(self, name, **fields):
        node = self.glossaries[name]
        node |= fields | {"updateTime": self.now()} | ({} if "parent" in node else {"etag": self.now()})

    def delete_node(self, name):
        """A category's children move up one level."""
        node = self.glossaries.pop(name)
        for child in [each for each in self.glossaries.values() if each.get("parent") == name]:
            self.change_node(child["name"], parent=node["parent"])
        if "/terms/" in name:
            self.delete_entry(self.term_entry(name))

    def term_entry(self, name):
        return f"{name.partition('/glossaries/')[0]}/entryGroups/@dataplex/entries/{self.with_number(name)}"

    def _ends(self, kind, one, other, column):
        one, other = (each if "/entries/" in each else self.term_entry(each) for each in (one, other))
        if kind != "definition":
            return [{"name": one}, {"name": other}]
        path = {"path": f"Schema.{column}"} if column else {}
        return [{"name": one, "type": "SOURCE", **path}, {"name": other, "type": "TARGET"}]

    def add_link(self, kind, one, other, column="", link_id=None):
        """For a definition, the asset comes first. A term may be given by its own name."""
        ends = self._ends(kind, one, other, column)
        name = f"{ends[0]['name'].partition('/entries/')[0]}/entryLinks/{link_id or f'l{uuid.uuid4().hex}'}"
        kind = f"projects/{SYSTEM}/locations/global/entryLinkTypes/{kind}"
        self.links[name] = {"name": name, "entryLinkType": kind, "entryReferences": ends}
        return name

    def links_between(self, kind, one, other, column=""):
        ends = self._ends(kind, one, other, column)
        return [
            name
            for name, link in self.links.items()
            if link["entryLinkType"].endswith(kind) and link["entryReferences"] in (ends, ends[::-1])
        ]

    def drop_links_of(self, entry):
        for name, link in list(self.links.items()):
            if any(each["name"] == entry for each in link["entryReferences"]):
                del self.links[name]
