"""The lakes, zones, assets, actions, entities and scans of the stand-in's estate."""

from collections import defaultdict

_SPECS = ("dataQualitySpec", "dataProfileSpec")


class Lakes:
    def __init__(self):
        self.lakes = {}  # all of them, by name
        self.jobs = {}  # of scans, by name
        self._latest_jobs = {}  # by scan
        self.runs_scheduled_scans = False
        self.job_steps = {}  # by job: how it changes at each of the next reads
        self.next_jobs = defaultdict(list)  # by scan: the steps of the jobs that it will start

    def _add_to_lakes(self, name, **fields):
        self.lakes[name] = {"name": name, **fields}
        return name

    def add_lake(self, lake_id, *, project="acme", location="europe-west1", **fields):
        return self._add_to_lakes(
            f"projects/{project}/locations/{location}/lakes/{lake_id}", **{"state": "ACTIVE"} | fields
        )

    def add_zone(self, lake, zone_id, **fields):
        return self._add_to_lakes(f"{lake}/zones/{zone_id}", **{"state": "ACTIVE", "type": "RAW"} | fields)

    def add_asset(self, zone, asset_id, **fields):
        usual = {"state": "ACTIVE", "resourceSpec": {"name": f"{asset_id}-bucket", "type": "STORAGE_BUCKET"}}
        return self._add_to_lakes(f"{zone}/assets/{asset_id}", **usual | fields)

    def add_action(self, parent, action_id, **fields):
        parts = parent.split("/")
        above = {
            noun: "/".join(parts[:end])
            for noun, end in (("lake", 6), ("zone", 8), ("asset", 10))
            if len(parts) >= end
        }
        return self._add_to_lakes(f"{parent}/actions/{action_id}", detectTime=self.now(), **above, **fields)

    def add_entity(self, zone, entity_id, **fields):
        usual = {"type": "TABLE", "system": "CLOUD_STORAGE", "dataPath": f"gs://bucket/{entity_id}"}
        return self._add_to_lakes(
            f"{zone}/entities/{entity_id}", id=entity_id, updateTime=self.now(), **usual | fields
        )

    def add_scan(self, scan_id, *, project="acme", location="europe-west1", **fields):
        return self._add_to_lakes(
            f"projects/{project}/locations/{location}/dataScans/{scan_id}", state="ACTIVE", **fields
        )

    def add_job(self, scan, job_id, **fields):
        spec = {key: each for key, each in self.lakes[scan].items() if key in _SPECS}
        name = f"{scan}/jobs/{job_id}"
        self.jobs[name] = {"name": name, "startTime": self.now(), **spec, **fields}
        self._latest_jobs[scan] = self.jobs[name]
        return name

    def execution_status(self, scan):
        job = self._latest_jobs.get(scan, {})
        times = {"latestJobStartTime": job.get("startTime"), "latestJobEndTime": job.get("endTime")}
        return {"executionStatus": {key: each for key, each in times.items() if each}} if job else {}

    def delete_from_lakes(self, name):
        self.lakes = {key: each for key, each in self.lakes.items() if not f"{key}/".startswith(f"{name}/")}
