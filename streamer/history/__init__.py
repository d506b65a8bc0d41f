"""What has happened: windows, segments, outages, and alerts with their pictures and clips."""
