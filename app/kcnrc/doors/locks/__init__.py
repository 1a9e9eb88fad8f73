"""Talking to door controllers, over HTTP and MQTT."""
